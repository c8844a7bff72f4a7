import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { call, configFile, delegate, mcpFiles, never, newProject } from "./project.ts";

describe("legate run", () => {
  test("prints the answer alone on stdout, and progress and usage on stderr", async () => {
    const { legate, server } = await newProject(
      ({ task, step, toolResults, lastText }) => {
        if (task === "Read it") return step === 0 ? call("read_file", { path: "a.txt" }) : `${toolResults[0]?.text}`;
        return step === 0 ? delegate("Read it") : `It says ${/apples/.exec(lastText)}.`;
      },
      { "a.txt": "apples" },
    );
    const { code, stdout, stderr } = await legate(["run", "What", "is", "there?"]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: "It says apples.\n" });
    expect(server.requests[0]?.task).toBe("What is there?");
    expect(stderr).toContain("[w1] started: Read it");
    expect(stderr).toMatch(/✓ w1 +Read it +completed .* tok/);
    const tokens = (server.stats.inputTokens + server.stats.outputTokens).toLocaleString("en-US");
    expect(stderr).toContain(`Total: 1 worker · ${server.stats.requests} requests · ${tokens} tokens`);
  });

  test("takes a piped task, a server, a key and prices, and gives JSON", async () => {
    const { legate, server } = await newProject(
      [{ text: "Hi.", usage: { input: 1000, output: 100 } }],
      {},
      { apiKey: "sesame-1" },
    );
    const args = ["run", "--base-url", server.baseURL, "-m", "org/small", "--price", "3/15", "--json"];
    const result = await legate(args, {
      input: "From stdin",
      env: { LEGATE_API_KEY: "sesame-1", OPENAI_BASE_URL: "" },
    });
    expect(server.requests[0]).toMatchObject({ model: "org/small", task: "From stdin" });
    expect(result.json()).toMatchObject({ status: "completed", content: "Hi.", workers: [] });
    expect(result.json().usage.costUsd).toBeCloseTo(0.0045, 10);
  });

  test("is read-only unless told otherwise", async () => {
    const { legate, server, read } = await newProject(({ step }) =>
      step === 0 ? call("write_file", { path: "new.txt", content: "made" }) : "Done.",
    );
    await legate(["run", "Write"]);
    expect(server.requests[0]?.tools).toEqual(expect.arrayContaining(["read_file", "delegate_task", "tasks_create"]));
    expect(server.requests[0]?.tools.join()).not.toMatch(/write_file|edit_file|run_command/);
    expect(() => read("new.txt")).toThrow();
    await legate(["run", "Write", "--write"]);
    expect(read("new.txt")).toBe("made");
  });

  test("keeps to --concurrency", async () => {
    const { legate } = await newProject(({ task, step }) =>
      task !== "Split" ? "Part." : step === 0 ? delegate("a DELAY:40", "b DELAY:40", "c DELAY:40") : "All.",
    );
    const { workers } = (await legate(["run", "Split", "--concurrency", "1", "--json"])).json();
    expect(workers).toHaveLength(3);
    for (const index of [1, 2]) expect(workers[index].startedAt).toBeGreaterThanOrEqual(workers[index - 1].endedAt);
  });

  test("exits 3 when a worker fails, whatever the supervisor says", async () => {
    const { legate } = await newProject(({ task, step }) =>
      task === "Part"
        ? { error: { status: 400, message: "No such luck" } }
        : step === 0
          ? delegate("Part")
          : "All fine!",
    );
    const { code, stdout, stderr } = await legate(["run", "Whole"]);
    expect({ code, stdout }).toEqual({ code: 3, stdout: "All fine!\n" });
    expect(stderr).toMatch(/No such luck.*partial: 1 worker did not complete/s);
  });

  test.each([
    [["--max-steps", "1"], "step-cap"],
    [["--timeout", "1"], "time-limit"],
  ])("with %j never exits 0, and leaves no worker behind", async (limit, stopReason) => {
    const { legate } = await newProject(({ task, step }) =>
      task === "Part" ? never : step === 0 ? delegate("Part") : "Waiting.",
    );
    const result = await legate(["run", "Whole", "--json", ...limit]);
    expect(result.json()).toMatchObject({ stopReason });
    expect(result.code).toBe(result.json().content ? 3 : 1);
    expect((await legate(["runs", "--open", "--all", "--json"])).json()).toEqual([]);
  });

  test("exits 1 with the provider's words, and with no answer", async () => {
    const { legate } = await newProject([{ error: { status: 401, message: "Bad key" } }]);
    const { code, stdout, stderr } = await legate(["run", "Hello"]);
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toMatch(/error: .*Bad key.*Carry on with: legate resume \w{16}\n$/s);
  });

  test("names its own settings when a server wants a key", async () => {
    const { legate, server } = await newProject([], {}, { apiKey: "the-right-key" });
    const { stderr } = await legate(["run", "Hello", "--base-url", server.baseURL, "-m", "model"]);
    expect(stderr).toMatch(/error: .*set LEGATE_API_KEY/i);
  });

  test("names its own flag when a model stays silent", async () => {
    const { start } = await newProject(() => never);
    const { says, output } = start(["run", "Hello", "--stall-timeout", "100ms"]);
    await says(/sent nothing.*--stall-timeout/);
    expect(output.stderr).not.toContain("stallTimeoutMs");
  });

  test("gives no total cost when a worker's model has no price", async () => {
    const host = `
      import { Legate } from "legate";
      const host = new Legate({ modelInfo: { "openai/model": { inputPrice: 3, outputPrice: 15 } } });
      host.registerAgentTool({ id: "scout", instructions: "Look.", model: "openai/unpriced" });
      export default host;`;
    const { legate } = await newProject([call("scout", { task: "Look" }), "Seen.", "Done."], { "host.ts": host });
    const { stderr } = await legate(["run", "Go", "--config", "host.ts"]);
    expect(stderr).toMatch(/Total: 1 worker · at least \$0\.\d+ · 3 requests/);
  });

  test("knows a public model's price, keeps to --max-cost, and says what the cache served and saved", async () => {
    const { legate } = await newProject([{ text: "Hi.", usage: { input: 2000, cachedInput: 1500, output: 100 } }]);
    const { code, stderr } = await legate(["run", "Hello", "-m", "openai/gpt-5.1", "--max-cost", "0.50"]);
    expect(code).toBe(0);
    // $1.25 a million for input, a tenth of that from the cache, and $10 for output.
    expect(stderr).toMatch(
      /Total: 0 workers · \$0\.0018 .*\nCache: served 75% of the input, and saved \$0\.0017 of \$0\.0035/,
    );
  });

  test("gives --reasoning and --fallback to the supervisor and its workers", async () => {
    const { legate, server } = await newProject(({ model, task, step }) => {
      if (model === "model") return { error: { status: 402, message: "No credit is left" } };
      return task === "Whole" && step === 0 ? delegate("Part") : "Done.";
    });
    expect((await legate(["run", "Whole", "--fallback", "openai/spare", "--reasoning", "high"])).code).toBe(0);
    expect(server.requests).toContainEqual(expect.objectContaining({ model: "spare", task: "Part" }));
    expect(new Set(server.requests.map(({ body }) => body.reasoning_effort))).toEqual(new Set(["high"]));
  });

  test.each([
    [[], "completed"],
    [["--worker-steps", "5"], "step-cap"],
  ])("with %j, a worker that needs 40 steps ends as %s", async (limit, stopReason) => {
    const files = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`${index}.txt`, `Text ${index}`]));
    const { legate } = await newProject(({ task, step }) => {
      if (task === "Whole") return step === 0 ? delegate("Part") : "Done.";
      return step < 40 ? call("read_file", { path: `${step}.txt` }) : "Read them all.";
    }, files);
    expect((await legate(["run", "Whole", "--json", ...limit])).json().workers).toMatchObject([{ stopReason }]);
  });

  test("says when a budget is too small to begin with", async () => {
    const { legate } = await newProject([]);
    expect((await legate(["run", "Hello", "--max-tokens", "500"])).stderr).toContain("too small for a first call");
  });

  test("finishes quietly when nobody reads its output", async () => {
    const { start, legate } = await newProject(({ step }) => (step === 0 ? call("list_files") : "Long. ".repeat(1000)));
    const { child, ended } = start(["run", "Talk"]);
    child.stdout.destroy();
    child.stderr.destroy();
    expect((await ended).code).toBe(0);
    expect((await legate(["runs", "--json"])).json()).toMatchObject([{ status: "completed" }]);
  });
});

describe("piped input", () => {
  const diff = "-old line\n+new lïne\n";

  test.each([
    ["UTF-8", Buffer.from(diff)],
    ["UTF-8 with a byte-order mark", Buffer.from(`\ufeff${diff}`)],
    ["UTF-16", Buffer.from(`\ufeff${diff}`, "utf16le")],
  ])("in %s reaches the model after the argument", async (_, input) => {
    const { legate, server } = await newProject(["Fine."]);
    expect((await legate(["run", "Review this"], { input })).code).toBe(0);
    expect(server.requests[0]?.task).toBe(`Review this\n\n${diff}`);
  });

  test("that never comes holds nothing up", async () => {
    const { legate } = await newProject(["Fine."]);
    const { code, stdout, stderr } = await legate(["run", "Hello"], { input: null });
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Fine.\n" });
    expect(stderr).toContain("stdin has sent nothing");
  });

  test("that comes late is passed on to the supervisor", async () => {
    const passedOn = latch<string>();
    const { start, server } = await newProject([() => passedOn.opened, ({ lastText }) => lastText]);
    const { child, says, ended } = start(["run", "Explain"], { input: null });
    await expect.poll(() => server.stats.requests).toBe(1);
    child.stdin.end("3 tests failed");
    await says(/The piped input has come/);
    passedOn.open("Explain what?");
    expect((await ended).stdout).toContain("3 tests failed");
  });

  test("that is no text is refused", async () => {
    const { legate } = await newProject([]);
    const result = await legate(["run", "Look"], { input: Buffer.from([0x89, 0x50, 0, 0]) });
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("is not text") });
  });
});

describe("commands", () => {
  test("run without asking under --allow, unless they are chained or --deny names them", async () => {
    const commands = ["touch allowed", "touch chained && touch more", "touch denied"];
    const { legate, folder } = await newProject([
      { toolCalls: commands.map((command) => ({ name: "run_command", input: { command } })) },
      "Done.",
    ]);
    const { code, json } = await legate([
      "run",
      "Go",
      "--shell",
      "--allow",
      "touch *",
      "--deny",
      "touch denied",
      "--json",
    ]);
    expect([code, json().denied]).toEqual([3, 2]);
    expect(readdirSync(folder)).toEqual([".legate", "allowed"]);
  });

  test("that a headless run was denied are counted, and it exits 3", async () => {
    const { legate } = await newProject(({ task, step }) => {
      if (step === 0) return call("run_command", { command: "true" });
      return task === "Whole" && step === 1 ? delegate("Part") : "All fine!";
    });
    const { code, stderr, json } = await legate(["run", "Whole", "--shell", "--json"]);
    expect([code, json().status, json().denied]).toEqual([3, "partial", 2]);
    expect(stderr).toContain("partial: 2 calls were denied.");
  });

  test("get a secret variable only if --env names it, and the approver is told of the others", async () => {
    const { start, legate } = await newProject([
      call("run_command", { command: "echo [$DEPLOY_TOKEN] [$OTHER_TOKEN]" }),
      ({ lastText }) => lastText,
    ]);
    const env = { DEPLOY_TOKEN: "first-secret", OTHER_TOKEN: "second-secret" };
    const { says, ended } = start(["run", "Go", "--shell", "--approvals", "queue", "--env", "DEPLOY_TOKEN"], { env });
    await says(/waits for approval/);
    expect((await legate(["approvals"])).stdout).toContain("OTHER_TOKEN");
    await legate(["approvals", "approve", (await legate(["approvals", "--json"])).json()[0].id]);
    const { stdout } = await ended;
    expect(stdout).toContain("[first-secret]");
    expect(stdout).not.toContain("second-secret");
  });
});

describe("what a run is given", () => {
  test("agent files from all three folders, and a list of those that gave none", async () => {
    const agent = (name: string) => `---\ndescription: The ${name}\ntools: Read\n---\nYou are the ${name}.`;
    const { legate, server } = await newProject([call("critic", { task: "Judge" }), "Good.", "Done."], {
      ".legate/agents/scout.md": agent("scout"),
      ".claude/agents/critic.md": agent("critic"),
      ".claude/agents/README.md": "No agent here.",
      ".opencode/agents/clerk.md": agent("clerk"),
    });
    const { code, stderr } = await legate(["run", "Go"]);
    expect(code).toBe(0);
    expect(stderr).toContain("1 agent file gave no agent");
    expect(server.requests[0]?.tools).toEqual(expect.arrayContaining(["scout", "critic", "clerk"]));
    expect(server.requests[1]).toMatchObject({
      system: expect.stringMatching(/^You are the critic\./),
      tools: ["read_file", "retrieve_context"],
    });
    expect((await legate(["agents"])).stdout).toMatch(
      /✓ scout.*tools: read_file.*✓ critic.*✓ clerk.*✗ \.claude\/agents\/README\.md: /s,
    );
  });

  test("the project's instructions and skills, and the agent files of the home folder", async () => {
    const { legate, server, home } = await newProject(
      ({ task, step }) => (task === "Go" && step === 0 ? delegate("Part") : "Done."),
      {
        "AGENTS.md": "Indent with tabs.",
        ".claude/skills/release/SKILL.md": "---\nname: release\ndescription: Cuts a release\n---\nTag it.",
      },
    );
    mkdirSync(join(home, ".claude/agents"), { recursive: true });
    writeFileSync(join(home, ".claude/agents/mine.md"), "---\ndescription: My own\n---\nHelp.");
    await legate(["run", "Go"]);
    expect(new Set(server.requests.map(({ task }) => task))).toEqual(new Set(["Go", "Part"]));
    for (const { system } of server.requests) expect(system).toMatch(/^(?=.*Indent with tabs)(?=.*Cuts a release)/s);
    expect(server.requests[0]?.tools).toContain("mine");
  });

  test("the images, PDFs and text of --file, known by their bytes", async () => {
    const png = Buffer.from("89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489", "hex");
    const { legate, server, folder } = await newProject(["Seen."], {
      "paper.pdf": "%PDF-1.4\n",
      "notes.txt": "Apples",
    });
    writeFileSync(join(folder, "shot.jpg"), png);
    const files = ["shot.jpg", "paper.pdf", "notes.txt"].flatMap((name) => ["--file", name]);
    expect((await legate(["run", "Look", ...files])).code).toBe(0);
    const sent = JSON.stringify(server.requests[0]?.body.messages.at(-1));
    for (const part of [
      `data:image/png;base64,${png.toString("base64")}`,
      "data:application/pdf",
      "notes.txt:\\nApples",
    ]) {
      expect(sent).toContain(part);
    }
  });

  test("the model of --alias, for an agent file that names it", async () => {
    const { legate, server } = await newProject([call("scout", { task: "Look" }), "Seen.", "Done."], {
      ".claude/agents/scout.md": "---\ndescription: Looks\nmodel: haiku\n---\nLook.",
    });
    await legate(["run", "Go", "--base-url", server.baseURL, "-m", "large", "--alias", "haiku=openai/gpt-oss-20b"]);
    expect(server.requests.map(({ model }) => model)).toEqual(["large", "openai/gpt-oss-20b", "large"]);
  });

  test("the MCP servers that start, and a warning for one that does not", async () => {
    const { mcpServers } = JSON.parse(mcpFiles[".mcp.json"]);
    const { legate } = await newProject([call("mcp__echo__ping"), ({ lastText }) => lastText], {
      ...mcpFiles,
      ".mcp.json": JSON.stringify({ mcpServers: { ...mcpServers, broken: { command: "./no-such-program" } } }),
    });
    const { code, stdout, stderr } = await legate(["run", "Go", "--mcp-config", ".mcp.json"]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: "pong\n" });
    expect(stderr).toMatch(/^warning: .*broken.*Going on without its tools/);
  });

  test("an MCP config or a config file, only when it is named", async () => {
    const { legate, folder } = await newProject(
      ({ step, task, toolResults }) => (step === 0 ? call(task) : `${toolResults[0]?.text}`),
      { ...mcpFiles, "legate.config.ts": configFile },
    );
    expect((await legate(["run", "stock"])).stdout).toContain("There is no tool stock");
    expect(existsSync(join(folder, "started"))).toBe(false);
    expect((await legate(["run", "mcp__echo__ping", "--mcp-config", ".mcp.json"])).stdout).toBe("pong\n");

    const config = ["--config", "legate.config.ts"];
    expect(await legate(["run", "stock", ...config])).toMatchObject({ code: 0, stdout: "12\n" });
    expect((await legate(["runs", "--json", ...config])).json()).toMatchObject([{ host: "depot", label: "stock" }]);
  });
});

describe("bad input", () => {
  test.each<[string[], RegExp, Record<string, string>?]>([
    [["run", "Hi"], /No model is set.*--model/, { LEGATE_MODEL: "" }],
    [["run", "Hi", "-m", "sonnet"], /names no provider/],
    [["run", "Hi", "-m", "anthropic/claude"], /ANTHROPIC_API_KEY/],
    [["run", "Hi", "-m", "nobody/model"], /no provider "nobody".*give --base-url\.$/m],
    [["run", "Hi", "--shell", "--env", "UNSET_TOKEN"], /not set/],
    [
      ["run", "Hi", "--shell", "--env", "TOKEN=abc"],
      /^error: --env takes only the name of a variable\. Export the variable first\.$/m,
    ],
    [["run", "Hi", "--allow", "ls"], /--allow is about commands. Add --shell/],
    [["diff"], /not in a git repository/],
    [["run", "Hi", "--file", "none.png"], /none\.png cannot be read/],
    [["each", "Hi", "a", "--schema", "{oops"], /--schema is not JSON/],
    [["each", "Hi", "a", "--agent", "nobody"], /no agent "nobody"/],
    [["run", " "], /There is no task/],
    [["run", "Hi", "--max-cost", "1"], /--max-cost needs a price.*--price/],
    [["run", "Hi", "--price", "0,5/1"], /decimals with a point/],
    [["run", "Hi", "--concurrency", "1.5"], /whole number/],
    [["run", "Hi", "--timeout", "soon"], /such as 90s/],
    [["run", "Hi", "--base-url", "localhost:8080"], /--base-url takes/],
    [["run", "Hi", "--approvals", "ask"], /needs a terminal/],
    [["run", "Hi", "--mcp-config", "none.json"], /none\.json/],
    [["runs", "--config", "none.ts"], /no config file/],
    [["runs", "--config", "empty.mjs"], /exports no host/],
    [["runs", "--config", "empty.mjs", "--store", "x.db"], /cannot be used with/],
    [
      ["runs", "--store", "mysql://user:secret@db/x"],
      /^error: --store takes the path of a file, or a postgres:\/\/ URL\.$/m,
    ],
    [["prune", "--older-than", "7"], /with its unit/],
    [["worker"], /needs a fleet/],
    [["demo", "nowhere"], /no folder/],
  ])("%j is one line, and exits 2", async (args, message, env) => {
    const { legate, server } = await newProject([], { "empty.mjs": "export default {};" });
    const { code, stdout, stderr } = await legate(args, { env });
    expect(stderr).toMatch(/^error: .*\n$/);
    expect(stderr).toMatch(message);
    expect({ code, stdout, requests: server.stats.requests }).toEqual({ code: 2, stdout: "", requests: 0 });
  });

  test("a file that is no store is named and left alone", async () => {
    const notes = "These are notes, and no database.\n".repeat(50);
    const { legate, read } = await newProject([], { "notes.txt": notes });
    const { code, stderr } = await legate(["run", "Hi", "--store", "notes.txt"]);
    expect(stderr).toMatch(/^error: .*notes\.txt.*\n$/);
    expect({ code, notes: read("notes.txt") }).toEqual({ code: 1, notes });
  });
});
