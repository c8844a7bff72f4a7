import type { ScriptFunction } from "legate/testing";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { loadApp, removeBundle } from "../crash/processes.ts";
import { ask, calling, doors, never, times } from "../support/cast.ts";
import { latestIn, transcriptOf } from "../support/chat.ts";
import { setUp } from "../support/fixture.ts";

afterAll(removeBundle);

/** Real processes on one store, each of which has loaded and waits for `go`. This process only reads. */
async function processes(script: ScriptFunction, ...roles: [role: string, argument?: string][]) {
  const { host, server, address } = await setUp(script, { name: "app", works: false });
  const apps = await Promise.all(roles.map((role) => loadApp({ store: address, baseURL: server.baseURL }, ...role)));
  onTestFinished(async () => void (await Promise.all(apps.map((app) => app.kill()))));
  type App = (typeof apps)[number];
  return { host, server, apps: apps as [App, App], chat: host.session("chat") };
}

it("two processes that send to one session get one order, and one turn for a key that both send", async () => {
  const { server, apps, chat } = await processes(
    (request) => `Re ${latestIn(request)}`,
    ["send", "a0,both,a1,a2"],
    ["send", "b0,both,b1,b2"],
  );
  const [a, b] = await Promise.all(apps.map((app) => app.go()));

  const transcript = await transcriptOf(chat);
  expect([a, b]).toEqual(["a", "b"].map((name) => [`Re ${name}0`, "Re both", `Re ${name}1`, `Re ${name}2`]));
  expect(server.requests.map(({ messages }) => messages.map(({ text }) => text))).toEqual(
    times(7, (index) => transcript.slice(0, index * 2 + 1)),
  );
});

it("a key is one turn when its sender is killed between the store and the answer", async () => {
  const door = doors();
  let killed = false;
  const { host, apps, chat } = await processes(
    () => (killed ? "Hello." : door.pass("asked").then(() => never)),
    ["send", "Hi"],
    ["send", "Hi"],
  );
  void apps[0].go();
  await door.reached("asked");
  const repeat = apps[1].go();
  killed = true;
  await apps[0].kill();

  expect(await repeat).toEqual(["Hello."]);
  expect([await transcriptOf(chat), (await host.listRuns()).length]).toEqual([["Hi", "Hello."], 1]);
});

it("a late worker whose process is killed wakes its conversation once, among rivals", async () => {
  let killed = false;
  const script: ScriptFunction = ({ system, step, lastText }) => {
    if (system) return killed ? "The finding." : never;
    return [calling(ask("delegate_task", "Job")), "Started."][step] ?? `Heard ${lastText.match(/The finding/g)}`;
  };
  const { host, apps, chat } = await processes(script, ["send", "Go"], ["wake"], ["wake"]);
  const [first, ...rivals] = apps;
  void first.go();
  await expect.poll(() => host.listRuns()).toMatchObject([{ phase: "running" }, { phase: "done" }]);
  await first.kill();
  killed = true;
  await Promise.all(rivals.map((app) => app.go()));

  expect((await transcriptOf(chat)).slice(3)).toEqual(["Started.", "Heard The finding"]);
  expect(await host.listRuns({ kind: "turn" })).toHaveLength(2);
});
