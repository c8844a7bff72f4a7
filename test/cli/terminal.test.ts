import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { call, delegate, newProject } from "./project.ts";
import { hasPseudoTerminals, onTerminal } from "./terminal.ts";

describe.skipIf(!hasPseudoTerminals)("on a terminal (needs util-linux's script)", () => {
  test("the live tree stays within a small window", async () => {
    const release = latch<string>();
    const tasks = Array.from({ length: 30 }, (_, index) => `Part ${index} 幅の広い文字 ${"and more ".repeat(20)}`);
    const project = await newProject(({ task, step }) =>
      task !== "Whole" ? release.opened : step === 0 ? delegate(...tasks) : "The answer.",
    );
    const terminal = onTerminal(project, ["run", "Whole"], { cols: 60, rows: 12 });
    await terminal.shows(/w4 +Part 3.*thinking.*… and \d+ queued\nTotal: 30 workers/s);
    expect(terminal.lines()).toHaveLength(12);
    expect(terminal.lines().filter((line) => line?.isWrapped)).toEqual([]);
    release.open("Done.");
    expect((await terminal.ended).code).toBe(0);
    expect(terminal.text()).not.toMatch(/thinking|queued/);
    expect(terminal.text()).toMatch(/└ ✓ w30 .*\nThe answer\.\n/s);
  });

  test("approvals are asked one at a time, in full, and survive Ctrl-C", async () => {
    const typedAhead = latch();
    const project = await newProject(async ({ task, step }) => {
      await typedAhead.opened;
      if (task === "Whole") return step === 0 ? delegate("one", "two", "three") : "Done.";
      return step === 0 ? call("run_command", { command: `touch ${task} #\r\x1b[2Kls` }) : "Asked.";
    });
    const question = (count: number) => new RegExp(`^(?:(?:(?!Allow it).)*Allow it\\? \\[y/a/N\\]){${count}} ▏`, "s");
    const first = onTerminal(project, ["run", "Whole", "--shell"]);
    await first.shows(/supervisor/);
    first.type("y\r");
    await first.shows(/^y/m);
    typedAhead.open();
    await first.shows(question(1));
    const [, approved] = /command: touch (\w+) #\\u000d\\u001b\[2Kls/.exec(first.text()) ?? [];
    first.type("y\r");
    await first.shows(question(2));
    await expect.poll(() => readdirSync(project.folder)).toContain(approved);
    first.type("\x03");
    expect((await first.ended).code).toBe(130);
    expect(first.text()).toContain("Carry on with: legate resume");

    const second = onTerminal(project, ["resume"]);
    await second.shows(question(1));
    second.type("\r");
    await second.shows(question(2));
    second.type("no\r");
    expect((await second.ended).code).toBe(0);
    expect(readdirSync(project.folder)).toEqual([".legate", approved]);
  });

  test("always allows the commands of one rule, and none that is chained to them", async () => {
    const commands = ["git version", "git version --build-options", "git version && touch chained"];
    const project = await newProject([...commands.map((command) => call("run_command", { command })), "Done."]);
    const terminal = onTerminal(project, ["run", "Go", "--shell"]);
    await terminal.shows(/always allow 'git version \*'.*▏/s);
    terminal.type("a\r");
    await terminal.shows(/touch chained\n.*always allow this exact call.*▏/s);
    terminal.type("\r");
    expect((await terminal.ended).code).toBe(0);
    expect(terminal.text().match(/Allow it/g)).toHaveLength(2);
  });

  test("the tree stays below a question, always is not asked twice, and a reason reaches the model", async () => {
    const project = await newProject(({ task, step, lastText }) => {
      if (task !== "Whole") return step === 0 ? call("run_command", { command: "echo ran >> log" }) : "Ran it.";
      if (step === 0) return delegate("one", "two", "three");
      if (step === 1) return call("collect_results", { mode: "all" });
      return step === 2 ? call("run_command", { command: "rm log" }) : lastText;
    });
    const terminal = onTerminal(project, ["run", "Whole", "--shell"]);
    await terminal.shows(/echo ran >> log\n.*Allow it\? \[y\/a\/N\] ▏\n.*supervisor.*w3 .*Total: 3 workers/s);
    terminal.type("a\r");
    await terminal.shows(/rm log\n.*Allow it\? \[y\/a\/N\] ▏/s);
    terminal.type("n, keep the log\r");
    expect((await terminal.ended).code).toBe(0);
    expect(terminal.text().match(/Allow it/g)).toHaveLength(2);
    expect(project.read("log")).toBe("ran\n".repeat(3));
    expect(project.server.requests.at(-1)?.lastText).toContain("the user said: keep the log");
  });
});
