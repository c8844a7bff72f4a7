import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import fc from "fast-check";
import { type FileAgent, findAgentFiles, loadAgentFiles } from "legate/workspace";
import { afterAll, describe, expect, it } from "vitest";

const scratch = mkdtempSync(join(tmpdir(), "legate-agents-"));
afterAll(() => rmSync(scratch, { recursive: true }));

function folder(files: Record<string, string | Buffer>) {
  const root = mkdtempSync(join(scratch, "f"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

const file = (matter: string) => `---\n${matter}\n---\nDo the work.\n`;
const described = (matter: string) => file(`description: Helps.\n${matter}`);

async function read(text: string | Buffer) {
  const path = join(scratch, "helper.md");
  writeFileSync(path, text);
  const { agents, problems } = await loadAgentFiles(path);
  return { ...agents[0], problem: problems[0]?.message };
}

const canUse = (agent: Partial<FileAgent>, tool: string) =>
  (agent.tools?.includes(tool) ?? true) && !agent.excludeTools?.includes(tool);
const [READ, GREP, GLOB] = ["read_file", "search_files", "list_files"];
const [WRITE, EDIT, BASH] = ["write_file", "edit_file", "run_command"];

describe("lists of tools", () => {
  it.each([
    "tools: Read, Grep",
    "tools: read grep",
    "tools: [Read, Grep]",
    'tools: ["Read", "Grep",]',
    "tools:\n- Read\n- Grep",
    "tools:\n\t- Read # to look\n\t- Grep",
    "tools: Read,\n  Grep",
    "tools: Read, Grep # never Bash",
    "tools: “Read, Grep”",
    "tools:\u00a0Read; Grep",
    "tools:Read,Grep",
    "\u001b[1mtools\u001b[0m: Read, Grep  ",
    "tools = Read and Grep",
    "tools Read, Grep",
    '"tools": Read, Grep',
    "Tools: Read, Grep",
    "allowed-tools: Read, Grep",
    "Allowed Tools: Read, Grep",
    "  tools: Read, Grep",
    "model: haiku\n  tools: Read, Grep",
    "tools: Read(*), search_files",
    "tools: Read, Grep, Bash\ntools: Read, Grep, Write",
    "tools: Read, Grep, Bash\ndisallowedTools: Bash",
    "tools: Read, Grep, Write\npermissionMode: plan",
    "tools: Read, Grep, Edit\nreadonly: true",
    "tools: Read, Grep\n<example>\ntools: Bash\n</example>",
  ])("reads %j", async (matter) => {
    expect(await read(described(matter))).toMatchObject({ tools: [READ, GREP] });
  });

  it.each([
    "tools:\n  - Read\n  - Edit(docs/**)",
    "tools: Read, Edit\ndisallowedTools: Edit(docs/**)",
    "tools: Read, Bash\nhooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks: []",
  ])("leaves out a tool that is held to a pattern, and says so: %j", async (matter) => {
    expect(await read(described(matter))).toMatchObject({ tools: [READ], notes: [expect.any(String)] });
  });

  it.each([
    ["tools: Read, Bash(git diff:*), Bash(npm test)", { only: ["git diff:*", "npm test"] }],
    ["tools: Read Bash (git status)", { only: ["git status"] }],
    ["tools: [Read, Bash(git add, git rm)]", { only: ["git add", "git rm"] }],
    ["tools: Read, Bash(cut -d, *)", { only: ["cut -d, *"] }],
    ["tools: Read, Bash(ls a,b*)", { only: ["ls a,b*"] }],
    ["tools: Read, Bash(git commit: *)", { only: ["git commit:*"] }],
    ["tools: Read, Bash(echo (a) Write)", { only: ["echo (a) Write"] }],
    ["tools: Read, Bash(git:*)\ndisallowedTools: Bash(git push *)", { only: ["git:*"], never: ["git push *"] }],
    ["tools: Read, Bash(git:*), Bash", undefined],
    ["tools: Read, Bash\npermission:\n  bash:\n    '*': deny\n    git *: allow", { only: ["git *"] }],
    ["tools: Read, Bash\npermission:\n  bash:\n    '*': ask\n    rm *: deny", { never: ["rm *"] }],
    ["permission:\n  '*': deny\n  read: allow\n  bash:\n    git *: allow", { only: ["git *"] }],
    ["tools: Read, Bash\npermission:\n  bash:\n    ls: allow\n    '*': deny\n    pwd: ask", { only: ["pwd"] }],
  ])("holds the shell to its commands: %j", async (matter, limit) => {
    const { tools, commands } = await read(described(matter));
    expect({ tools, commands }).toEqual({ tools: [READ, BASH], commands: limit });
  });

  it.each(["", "tools: '*'", "tools: *", "tools: All tools", "permission: allow"])(
    "inherits for %j",
    async (matter) => {
      const agent = await read(described(matter));
      expect([agent.id, agent.tools, agent.excludeTools]).toEqual(["helper", undefined, undefined]);
    },
  );

  it.each(["tools:", "tools: []", "tools: none", "disallowedTools: '*'", "permission: deny"])(
    "gives no tool for %j",
    async (matter) => expect((await read(described(matter))).tools).toEqual([]),
  );

  it.each([
    ["tools: mcp__db, mcp__web__get*, run*", { tools: ["mcp__db__*", "mcp__web__get*"] }],
    ["disallowedTools: mcp__db, mcp__*__drop, Bash*", { excludeTools: ["mcp__db__*", "mcp__*", "Bash*", BASH] }],
    ["tools:\n  db_*: false", { excludeTools: ["db_*", "mcp__db__*"] }],
    ["tools:\n  '*': false\n  db_*: true", { tools: ["mcp__db__*"] }],
  ])("reads the wildcards of %j", async (matter, access) => {
    expect(await read(described(matter))).toMatchObject(access);
  });

  it("keeps MCP and host names, and maps Task to delegation or to the agents that it names", async () => {
    const { tools } = await read(described("tools: mcp__db__query, lookup, Task(Code Reviewer, run_command)"));
    expect(tools).toEqual(["mcp__db__query", "lookup", "code-reviewer"]);
    expect((await read(described("tools: Agent"))).tools).toContain("delegate_task");
  });
});

describe("opencode's rules", () => {
  const rule = (action: string, resource: string, effect: string) =>
    `\n  - { action: "${action}", resource: "${resource}", effect: ${effect} }`;

  it.each([
    ["tools:\n  bash: false", [READ, GREP, GLOB, WRITE, EDIT]],
    ["tools:\n  write: false\n  edit: true", [READ, GREP, GLOB, EDIT, BASH]],
    ["tools:\n  '*': false\n  read: true", [READ]],
    ["permission:\n  edit: deny\n  bash: ask", [READ, GREP, GLOB, BASH]],
    ["permission:\n  edit: ask", [READ, GREP, GLOB, BASH]],
    ["permission:\n  edit: denny", [READ, GREP, GLOB, BASH]],
    ["permission:\n  read:\n    '*.env': deny", [READ, GREP, GLOB, WRITE, EDIT, BASH]],
    ["tools:\n  bash: true\npermission:\n  bash: deny", [READ, GREP, GLOB, WRITE, EDIT]],
    [`permissions:${rule("*", "*", "deny")}${rule("grep", "**", "allow")}${rule("edit", "docs/*", "allow")}`, [GREP]],
    [`permissions:${rule("shell", "*", "allow")}${rule("*", "*", "deny")}`, []],
  ])("reads %j", async (matter, usable) => {
    const agent = await read(described(matter));
    expect(agent.problem).toBeUndefined();
    expect([READ, GREP, GLOB, WRITE, EDIT, BASH].filter((tool) => canUse(agent, tool))).toEqual(usable);
  });

  it("denies an MCP tool under our name for it", async () => {
    const { excludeTools } = await read(described("tools:\n  github_create_issue: false"));
    expect(excludeTools).toContain("mcp__github__create_issue");
  });
});

describe("the files of other programs", () => {
  const readAs = async (name: string, text: string | Buffer) => {
    const { agents, problems } = await loadAgentFiles(join(folder({ [name]: text }), name));
    return { ...agents[0], problem: problems[0]?.message };
  };
  const codex = 'name = "Docs"\ndescription = "Helps."\ndeveloper_instructions = """\r\nDo the work.\r\n"""\n';

  it.each<[string, string | Buffer, object]>([
    [
      ".gemini/agents/a.md",
      described(
        "tools: [read_file, grep_search, replace, run_shell_command, mcp_db_*, mcp_web_get_page]\nmax_turns: 9",
      ),
      { tools: [READ, GREP, EDIT, BASH, "mcp__db__*", "mcp__web__get_page"], maxSteps: 9 },
    ],
    [".gemini/agents/a.md", described("kind: remote"), { problem: expect.stringContaining("remote agent") }],
    [
      ".github/agents/a.md",
      described("tools: ['read', 'search', 'edit/editFiles', 'execute/getTerminalOutput', 'db/*', 'web/get']"),
      { tools: [READ, GREP, GLOB, EDIT, WRITE, "execute/getTerminalOutput", "mcp__db__*", "mcp__web__get"] },
    ],
    ["a.agent.md", described("tools: execute, view"), { id: "a", tools: [BASH, READ] }],
    ["a.agent.md", described("disable-model-invocation: true"), { problem: expect.stringContaining("no model") }],
    [".claude/agents/a.md", described("tools: execute, search"), { tools: ["execute", "search"] }],
    [".claude/agents/a.md", described("isolation: worktree"), { isolation: "worktree" }],
    [".claude/agents/a.md", described("isolation: remote"), { problem: expect.stringContaining("worktree") }],
    [".claude/agents/a.md", described("disallowedTools: Write"), { excludeTools: [WRITE, "move_file", "delete_file"] }],
    [".cursor/agents/a.md", Buffer.from(`\uFEFF${described("readonly: true")}`, "utf16le"), { readOnly: true }],
    [
      ".codex/agents/a.toml",
      `${codex}sandbox_mode = "read-only"\n[mcp_servers.docs]\nurl = "https://example.com"`,
      { id: "docs", instructions: "Do the work.", readOnly: true, notes: [expect.stringContaining("not started")] },
    ],
    [".codex/agents/a.toml", `${codex}model = `, { problem: "line 6 is not valid TOML" }],
  ])("reads %s: %#", async (name, text, agent) => {
    expect(await readAs(name, text)).toMatchObject(agent);
  });

  it("finds them up to the repository's root and in the home folder, and keeps the nearest of a name", async () => {
    const top = folder({
      ".claude/agents/outside.md": described(""),
      "repo/.git/HEAD": "",
      "repo/.github/agents/twin.agent.md": described(""),
      "repo/.opencode/agent/top.md": described(""),
      "repo/app/.gemini/agents/twin.md": described(""),
      "home/.codex/agents/a.toml": codex,
    });
    const { agents, problems } = await findAgentFiles(join(top, "repo/app"), { home: join(top, "home") });
    expect(agents.map(({ id }) => id)).toEqual(["twin", "top", "docs"]);
    expect(problems.map(({ path }) => basename(path))).toEqual(["twin.agent.md"]);
    expect((await findAgentFiles(join(top, "repo"), { home: false })).agents).toHaveLength(2);
  });
});

describe("descriptions", () => {
  it.each([
    ["Checks this: and that", "Checks this: and that"],
    ["Fixes bug #12 and others", "Fixes bug #12 and others"],
    ["Use when: bug #12 returns", "Use when: bug #12 returns"],
    ['"Quoted" at the start', '"Quoted" at the start'],
    ["[beta] Reviews", "[beta] Reviews"],
    ["One.\\n\\nTwo, in C:\\new", "One.\n\nTwo, in C:\\new"],
    ["First line\nsee https://example.com\nNote: more", "First line\nsee https://example.com\nNote: more"],
    [">\n  Folded  \n  lines", "Folded lines"],
    ["Writes <example> blocks", "Writes <example> blocks"],
    ["|\n  Shows:\n  tools: Write", "Shows:\ntools: Write"],
  ])("keeps %j whole", async (written, description) => {
    const agent = await read(file(`description: ${written}\ntools: Bash`));
    expect(agent).toMatchObject({ description, tools: [BASH] });
  });

  const dialogues = [
    'Try:\n<example>\nuser: "Which?"\ntools: Bash, Write\nname: other\n</example>',
    'Try <example>\nuser: "Which?"\ntools: Bash, Write\nassistant: those </example>',
    'Try it\nuser: "Which?"\ntools: Bash, Write\nassistant: "Those."',
    'Try it\ntools: Bash, Write\nuser: "Those?"',
    'Try it\nuser: "Which?"\nassistant: "These"\ntools: Bash, Write',
    "Try:\n<example>\ntools: Bash, Write",
    'Try:\n  user: "Which?"\n  tools: Bash, Write',
    '"Try it\ntools: Bash, Write\nand see"',
    "Try it\n```yaml\ntools: Bash, Write\n```",
  ];

  it.each(dialogues)("takes no tool from the dialogue in %j", async (dialogue) => {
    expect((await read(file(`tools: Read\ndescription: ${dialogue}`))).tools).toEqual([READ]);
    const alone = await read(file(`description: ${dialogue}`));
    expect([alone.id, alone.tools ?? []]).toEqual(["helper", []]);
  });

  it.each(dialogues)("finds the real list after %j", async (dialogue) => {
    const { tools } = await read(file(`description: ${dialogue}\ncolor: red\ntools: Read`));
    expect(tools).toEqual([READ]);
  });
});

describe("files that give no agent", () => {
  it.each([
    ["# Our agents\n", /no front matter/],
    ["", /no front matter/],
    [file("name: quiet"), /no description/],
    [described("disable: true"), /disabled/],
    [described("mode: primary"), /primary agent/],
    [described("name: read_file"), /built-in tool/],
    [described("maxTurns: lots"), /step limit.*"lots"/],
    [described("temperature: 0,5"), /temperature.*"0,5"/],
    [described("tools: All tools except Edit, Write"), /reads as a sentence/],
    [described("tools: Read, No Bash"), /reads as a sentence/],
    [described("tools: Read, Bash(git"), /never closed/],
    [described("tools:\n  - Bash: git only"), /not a list of names/],
    [described("permission:\n  deny: [Bash]"), /unknown form/],
    [described("permission:\n  edit: deny\n bash: deny"), /not valid YAML/],
    [described("my-tools: Read"), /my-tools is not a known field/],
    [described("tools: Read\n\nUse Bash with care."), /line 5 is not a "key: value" field/],
    [described("---\nMore description.\ntools: Read"), /tools on line 5 is below the ---/],
    [described(`notes: ${"x".repeat(70_000)}`), /front matter is over/],
    [described(`permission: ${"[".repeat(60_000)}`), /unknown form/],
    [described("") + "x".repeat(1024 * 1024), /over the limit/],
    [Buffer.from(described("name: café"), "latin1"), /save it as UTF-8/],
  ])("names the cause: %#", async (text, cause) => {
    expect(await read(text)).toEqual({ problem: expect.stringMatching(cause) });
  });
});

describe("names, models and folders", () => {
  it.each([
    ["3D Modeller (v2)", "agent-3d-modeller-v2"],
    ["审查员", "helper"],
    ["x".repeat(100), "x".repeat(64)],
  ])("makes a tool name of %s", async (name, id) => {
    expect(await read(described(`name: ${name}`))).toMatchObject({ id, name });
  });

  it("never lets a file choose a provider's model", async () => {
    const agent = await read(described("model: anthropic/claude-opus-4"));
    expect([agent.modelAlias, agent.model]).toEqual(["anthropic/claude-opus-4", undefined]);
  });

  it("walks nested folders and links once, and goes on past bad files", async () => {
    const root = folder({
      "a.md": described("name: Twin"),
      "b.md": described("name: twin"),
      "README.md": "# Agents",
      "logo.png": "",
      "team/lead.md": described(""),
      "审查.md": described(""),
    });
    symlinkSync(root, join(root, "team/loop"));
    execFileSync("mkfifo", [join(root, "pipe.md")]);
    const { agents, problems } = await loadAgentFiles([root, join(root, "a.md"), join(root, "gone")]);
    expect(agents.map(({ id }) => id)).toEqual(["twin", "team-lead", expect.stringMatching(/^agent-\w{8}$/)]);
    expect(problems.map(({ path }) => basename(path))).toEqual(["README.md", "b.md", "pipe.md", "gone"]);
    expect(problems[1]?.message).toContain(`already defined by ${join(root, "a.md")}`);
  });

  it("keeps an agent that may not delegate from calling the others", async () => {
    const { agents } = await loadAgentFiles(
      folder({ "a.md": described("disallowedTools: Task"), "b.md": described("") }),
    );
    expect(agents[0]?.excludeTools).toEqual(expect.arrayContaining(["delegate_task", "b"]));
  });
});

it("never widens a stated list, whatever surrounds it", async () => {
  const noise = fc.constantFrom(
    ...["<example>\ntools: Bash\n</example>", 'user: "hi"', "assistant: use: this", "Context: x", "tools: Bash, Write"],
    ...["", "  indented", "\ttabbed", "- item", "# comment", "color: #fff", "name: x", "model: [", '"', "'", "*a", "{"],
    ...["tools: '*'", "permission: allow", "tools:\n  bash: true", "description: again", "...", "? key", "%TAG", "\0"],
  );
  const lines = fc.array(fc.oneof({ weight: 8, arbitrary: noise }, { weight: 1, arbitrary: fc.string() }));
  let loaded = 0;
  await fc.assert(
    fc.asyncProperty(lines, lines, fc.constantFrom("\n", "\r\n"), async (before, after, ending) => {
      const matter = ["description: Helps", ...before, "color: red", "tools: Read", "emoji: x", ...after].join("\n");
      const agent = await read(file(matter).replaceAll("\n", ending));
      expect(agent.problem ?? "").not.toMatch(/undefined|Cannot read|is not a function/);
      if (agent.problem) return;
      loaded++;
      expect(agent.id).toMatch(/^[a-zA-Z_][\w-]{0,63}$/);
      expect([WRITE, BASH].filter((tool) => canUse(agent, tool))).toEqual([]);
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(loaded).toBeGreaterThan(100);
});
