import { describe, expect, test } from "vitest";
import { temporaryFolder } from "../support/fixture.ts";
import { call, configFile, newProject } from "./project.ts";
import { hasPseudoTerminals, onTerminal } from "./terminal.ts";

const userWords = ({ messages }: { messages: { role: string; text: string }[] }) =>
  messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join(", ");

describe("legate run --continue", () => {
  test("carries on the folder's latest conversation on its model, with the permissions of the new command", async () => {
    const { legate, server, folder } = await newProject(userWords);
    await legate(["run", "Old"]);
    await legate(["run", "Plan it", "-m", "openai/planner"]);
    await legate(["run", "Elsewhere", "--store", `${folder}/.legate/legate.db`], { cwd: temporaryFolder() });
    expect((await legate(["run", "--continue", "Do it", "--write"])).stdout).toBe("Plan it, Do it\n");
    expect(server.requests.at(-1)).toMatchObject({ model: "planner", tools: expect.arrayContaining(["write_file"]) });
    expect((await legate(["run", "Check it", "-c", "-m", "openai/critic"])).stdout).toBe("Plan it, Do it, Check it\n");
    expect(server.requests.at(-1)).toMatchObject({
      model: "critic",
      tools: expect.not.arrayContaining(["write_file"]),
    });
  });

  test("carries on a named run's conversation from its last turn", async () => {
    const { legate } = await newProject(userWords);
    expect((await legate(["run", "--continue", "More"])).stderr).toContain("no conversation to continue");
    const { runId } = (await legate(["run", "One", "--json"])).json();
    await legate(["run", "--continue", "Two"]);
    await legate(["run", "Other"]);
    expect((await legate(["run", "--continue", runId, "Three"])).stdout).toBe("One, Two, Three\n");
    expect((await legate(["run", "--continue", "0123456789", "Four"])).stderr).toContain(
      'There is no run "0123456789"',
    );
  });

  test("works with a config file, which it loads once", async () => {
    const { legate } = await newProject(userWords, { "host.ts": configFile });
    await legate(["run", "One", "--config", "host.ts"]);
    const { stdout, stderr } = await legate(["run", "Two", "--continue", "--config", "host.ts"]);
    expect([stdout, stderr.match(/Loaded/g)]).toEqual(["One, Two\n", ["Loaded"]]);
  });
});

describe("a run's question", () => {
  const asking = () =>
    newProject([call("ask_user", { question: "Which fruit?", choices: ["pear", "fig"] }), ({ lastText }) => lastText]);

  test.skipIf(!hasPseudoTerminals)("is asked on the terminal", async () => {
    const project = await asking();
    const terminal = onTerminal(project, ["run", "Go"]);
    await terminal.shows(/Which fruit\?\n.*1\. pear\n.*2\. fig\n.*Your answer: ▏/);
    terminal.type("2\r");
    expect((await terminal.ended).code).toBe(0);
    expect(project.server.requests[1]?.lastText).toBe("fig");
  });

  test("waits for legate questions, if it is queued", async () => {
    const { start, legate } = await asking();
    const { says, ended } = start(["run", "Go", "--approvals", "queue"]);
    await says(/asks: Which fruit\? Answer with: legate questions/);
    const { stdout } = await legate(["questions"]);
    expect(stdout).toContain("│ 2. fig");
    await legate(["questions", "answer", stdout.slice(0, 12), "a", "plum"]);
    expect((await ended).stdout).toBe("a plum\n");
  });

  test("holds up no run that has nobody to ask", async () => {
    const { legate } = await asking();
    expect((await legate(["run", "Go"])).code).toBe(0);
  });
});
