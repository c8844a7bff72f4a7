import { existsSync } from "node:fs";
import { Legate } from "legate";
import { ruleFor, rulesCover, workspaceTools } from "legate/workspace";
import { describe, expect, it } from "vitest";
import { delegate, sh, team } from "./repository.ts";
import { call, hostOn, project } from "./set-up.ts";

describe("rules", () => {
  it("cover one plain command, however it is spaced and quoted", async () => {
    const rules = ["npm test*", "git diff:*", 'git commit -m "a b"'];
    const covered = [
      "npm test",
      "npm test 2>&1",
      " npm  'test' -- -t 'a; b' src/*.ts",
      "git diff",
      "git diff a # note",
      "git commit -m 'a b'",
    ];
    const others = [
      "git difftool",
      "'npm test'",
      "npm install",
      "A=1 npm test",
      "npm test 'open",
      "(npm test)",
      "! npm test",
    ];
    for (const rest of [
      "&& a",
      "; a",
      "\na",
      "| a",
      "|| a",
      "&",
      "> a",
      "2>&1 > a",
      "2>&1 | tail",
      "2>&1a",
      "2>&3",
      "2> a",
      "< a",
      "$(a)",
      "`a`",
      '"$(a)"',
      "$A",
      "<(a)",
      "{a,b}",
      "<<< a",
    ]) {
      others.push(`npm test ${rest}`);
    }
    for (const command of covered) expect(await rulesCover(rules, command), command).toBe(true);
    for (const command of others) expect(await rulesCover(rules, command), command).toBe(false);
    expect(await rulesCover(["*"], "a && b")).toBe(false);
  });

  it("are offered no wider than the command's own kind", async () => {
    const commands = ["npm test -- a", "npm run lint --fix", "npm run", "git -C a push", "rm a", "rm *.o", "a | b"];
    const rules = ["npm test *", "npm run lint *", "npm run", "git -C a push", "rm a", undefined, undefined];
    expect(await Promise.all(commands.map(ruleFor))).toEqual(rules);
  });

  it("spare the approver what is allowed and what is denied, and a project's settings only ever narrow them", async () => {
    const permissions = { allow: ["Bash(true)"], deny: ["Bash(mkdir:*)"], ask: ["Bash(echo ask *)"] };
    const { root, at } = project({ ".claude/settings.json": JSON.stringify({ permissions }), ".env": "" });
    const { use, asked } = await hostOn({
      root,
      shell: { allow: ["echo *", "cat *", "mkdir *"], deny: ["touch *", "git tag*"] },
    });
    const denied = [
      "touch a",
      "echo a && touch a",
      "echo $(touch a)",
      "/usr/bin/touch a",
      "env A=1 touch a",
      "git -C . tag",
    ];
    for (const command of [...denied, "sh -c 'touch a'", "if true; then 'touch' a; fi", "mkdir a"]) {
      expect(await use("run_command", { command }), command).toMatchObject({ code: "denied" });
    }
    expect(await use("run_command", { command: "echo touch" })).toBe("touch\n[Exit code 0]");
    expect([asked, existsSync(at("a"))]).toEqual([[], false]);
    const needAsking = ["true", "echo a > b", "echo ask me", "cat ./.env"];
    for (const command of needAsking) await use("run_command", { command });
    expect(asked.map(({ input }) => input)).toEqual(needAsking.map((command) => ({ command })));
  });

  it("are named to a model whose command was not approved", async () => {
    await using host = new Legate({ store: ":memory:", approvals: () => false });
    host.registerTools(workspaceTools({ root: project().root, shell: { allow: ["npm test*", "git status"] } }));
    expect(await host.executeTool("run_command", { command: "npm test 2>&1 | tail -5" })).toMatchObject({
      code: "denied",
      error: expect.stringMatching(/Do not repeat it\. These need no approval, .*no pipe.*: npm test\*, git status\.$/),
    });
  });

  it("limit an agent, and the workers that it starts", async () => {
    const results: string[] = [];
    const parts = {
      async *outer() {
        for (const command of ["echo fine", "echo secret", "pwd", "echo a; pwd"]) results.push(yield sh(command));
        yield delegate("inner");
      },
      async *inner() {
        results.push(yield sh("pwd"));
      },
    };
    const { work } = await team(project().root, parts, { isolation: undefined });
    await work("outer", { commands: { only: ["echo:*"], never: ["echo secret"] } });
    const codes = results.map((text) => /"code":"([\w-]+)"/.exec(text)?.[1]);
    expect(codes).toEqual([undefined, "denied", "not-allowed", "not-allowed", "not-allowed"]);
  });
});

it("keeps a background command running between calls, and ends it with its run", async () => {
  const seen: string[] = [];
  const start = (command: string) => call("run_command", { command, background: true });
  const parts = {
    async *job() {
      seen.push(yield start("mkfifo pipe; echo $$; cat pipe; sleep 300"));
      yield sh("echo asked > pipe");
      seen.push(yield call("command_output", { id: 1, waitMs: 30_000 }));
      yield start("echo second; sleep 300");
      seen.push(yield call("command_output", { id: 2, stop: true }));
    },
  };
  await (await team(project().root, parts, { isolation: undefined })).work("job");
  const running = "[Running in the background as 1]";
  const pid = Number.parseInt(seen[0] ?? "", 10);
  expect(seen).toEqual([`${pid}\n${running}`, `asked\n${running}`, "[Stopped]"]);
  expect(() => process.kill(pid, 0)).toThrow(/ESRCH/);
});
