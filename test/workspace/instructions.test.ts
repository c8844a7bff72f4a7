import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { coder, delegate, read, repository, team, write } from "./repository.ts";
import { hostOn, put } from "./set-up.ts";

const skill = (name: string, more = "") =>
  `---\nname: ${name}\ndescription: How to ${name}.\n${more}---\nSteps to ${name}.`;

it("tells a supervisor and its workers the same about the project, whatever changes meanwhile", async () => {
  const repo = repository({
    "AGENTS.md": "\uFEFFUse tabs.\r\n",
    "CLAUDE.md": "See @AGENTS.md and @docs/style.md",
    "docs/style.md": "Short names.",
    "app/AGENTS.md": "Run npm test.",
    "app/db/AGENTS.md": "Never drop.",
    "app/.env": "HUSH=1",
  });
  symlinkSync(".env", repo.at("app/CLAUDE.md"));
  const systems: string[] = [];
  const { host } = await team(
    repo.at("app"),
    {
      async *lead({ system }) {
        systems.push(system);
        yield delegate("first");
        put(repo.root, { "AGENTS.md": "Use spaces." });
        yield delegate("second");
      },
      async *first({ system }) {
        systems.push(system);
        yield write("new", "");
      },
      async *second({ system }) {
        systems.push(system);
        yield "Done.";
      },
    },
    { instructions: true },
  );
  await host.generate("lead");
  const [lead = "", first, second] = systems;
  for (const words of [
    "Use tabs.",
    "Short names.",
    "Run npm test.",
    "db/AGENTS.md",
    repo.at("app"),
    process.platform,
    "branch main",
    "If you are a worker, your tools and commands already start in your copy",
    "do not commit",
  ]) {
    expect(lead).toContain(words);
  }
  expect(lead).not.toMatch(/HUSH|Never drop|\r/);
  expect(lead.match(/Use tabs/g)).toHaveLength(1);
  expect([first, first?.endsWith(lead)]).toEqual([second, true]);
});

it.each([undefined, "nightly"])("reads the files once for each call of delegateEach, with key %s", async (key) => {
  const repo = repository({ "AGENTS.md": "Rule 0" });
  let edits = 0;
  const { host } = await hostOn({ root: repo.root, instructions: true }, ({ system }) => {
    put(repo.root, { "AGENTS.md": `Rule ${++edits}` });
    return /Rule \d/.exec(system)?.[0] ?? "";
  });
  host.registerAgentTool(coder);
  async function rulesSeenBy(...names: string[]) {
    const due = edits;
    async function* items() {
      for (const [index, name] of names.entries()) {
        await expect.poll(() => edits).toBe(due + index);
        yield name;
      }
    }
    const outcomes = await host.delegateEach({ task: "job", items: items(), agent: "coder", key }).result;
    return outcomes.map(({ content }) => content);
  }
  expect(await rulesSeenBy("a", "b")).toEqual(["Rule 0", "Rule 0"]);
  expect(await rulesSeenBy("c", "d")).toEqual(["Rule 2", "Rule 2"]);
});

it("lists skills, and lets a model read one from the home folder but nothing beside it", async () => {
  const repo = repository({
    ".claude/skills/release/SKILL.md": skill("release"),
    ".agents/skills/manual/SKILL.md": skill("manual", "disable-model-invocation: true\n"),
  });
  put(repo.home, { ".claude/skills/triage/SKILL.md": skill("triage"), ".claude/other": "private" });
  const seen: string[] = [];
  const parts = {
    async *job({ system }: { system: string }) {
      seen.push(system);
      for (const [, path = ""] of system.matchAll(/^- \w+ \((.*)\):/gm)) seen.push(yield read(path));
      seen.push(yield read(join(repo.home, ".claude/skills/triage/../../other")));
    },
  };
  await (await team(repo.root, parts, { instructions: true })).work("job");
  expect(seen[0]).toMatch(/How to release[\s\S]*How to triage/);
  expect(seen[0]).not.toMatch(/Steps|manual/);
  expect(seen.slice(1)).toEqual(
    ["Steps to release", "Steps to triage", "not-allowed"].map((words) => expect.stringContaining(words)),
  );
});
