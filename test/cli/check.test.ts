import type { Reply, ScriptedRequest } from "legate/testing";
import { expect, test } from "vitest";
import { call, delegate, never, newProject } from "./project.ts";

/** Plays a model that does all that it is asked. */
function able({ task, step, toolResults }: ScriptedRequest): Reply {
  const lookUp = (door: string) => ({ name: "look_up_code", input: { door } });
  if (toolResults[0]?.toolName === "look_up_code") return toolResults.map(({ text }) => text).join(" ");
  if (task.includes("north door")) return call("look_up_code", { door: "north" });
  if (task.includes("both doors")) return { toolCalls: [lookUp("north"), lookUp("south")] };
  if (task.includes("Start one worker") && step === 0) return delegate("Name a fruit");
  return task.includes("second") ? { text: "Second.", usage: { cachedInput: 1500 } } : "A pear, ripe and ready to eat.";
}

test("check reports all that an able model does, for a few cents, and stores nothing", async () => {
  const { legate, server, read } = await newProject(able);
  const { code, stdout } = await legate(["check", "--price", "3/15"]);
  expect(code).toBe(0);
  for (const name of ["Plain call", "Usage", "Price", "Streaming", "Tool call", "Parallel calls", "Delegation"]) {
    expect(stdout).toContain(`✓ ${name}`);
  }
  expect(stdout).toMatch(/✓ Caching +1,500 of .*Total: \$0\.0[0-4]/s);
  expect(server.requests.filter((request) => request.stream)).toHaveLength(1);
  expect(() => read(".legate/legate.db")).toThrow();
});

test("check says what to set for a server that lacks things", async () => {
  const { legate } = await newProject(({ stream }) =>
    stream ? { error: { status: 400, message: "No such luck" } } : { text: "The code is 1234.", usage: null },
  );
  const { code, json } = await legate(["check", "--json"]);
  expect(code).toBe(3);
  expect(json().findings).toMatchObject([
    { name: "Plain call", verdict: "works" },
    { name: "Usage", verdict: "lacking" },
    { name: "Price", verdict: "lacking", advice: expect.stringContaining("--price") },
    { name: "Streaming", verdict: "fails", advice: expect.stringContaining("--no-stream") },
    { name: "Tool call", verdict: "fails", detail: "The model answered without calling the tool." },
    { name: "Parallel calls", verdict: "lacking" },
    { name: "Delegation", verdict: "fails", detail: "The model started no worker." },
    { name: "Caching", verdict: "lacking" },
  ]);
});

test.each<[string, Reply | Promise<Reply>, RegExp]>([
  ["refuses the key", { error: { status: 401, message: "Bad key" } }, /✗ Plain call .*Bad key/],
  ["never answers", never, /✗ Plain call +no answer within 1\.0s.*--timeout/s],
])("check stops at a server that %s", async (_, reply, finding) => {
  const { legate, server } = await newProject(() => reply);
  const { code, stdout } = await legate(["check", "--timeout", "1"]);
  expect(stdout).toMatch(finding);
  expect([code, server.stats.requests <= 1]).toEqual([1, true]);
});
