import { execFile } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Legate } from "legate";
import { afterEach, describe, expect, it, vi } from "vitest";
import { agent, call, calling, doors, echo, never, tool } from "../support/cast.ts";
import { setUp, temporaryFolder } from "../support/fixture.ts";
import { manualClock } from "../support/manual-clock.ts";

afterEach(() => void vi.unstubAllEnvs());

describe("a host", () => {
  it("touches no file until it is used", async () => {
    const folder = join(temporaryFolder(), "state");
    const { host } = await setUp(echo, { store: join(folder, "legate.db") });
    host.registerAgentTool(agent("scout"));
    host.registerDelegationTools();
    await host.listTools();
    expect(existsSync(folder)).toBe(false);
    await host.generate("Go");
    expect(existsSync(join(folder, "legate.db"))).toBe(true);
  });

  it("names a store that cannot be written, and calls no model", async () => {
    const file = join(temporaryFolder(), "a-file");
    writeFileSync(file, "");
    const { host, server } = await setUp(echo, { store: join(file, "legate.db") });

    await expect(host.generate("Go")).rejects.toMatchObject({
      code: "store-error",
      message: expect.stringContaining(file),
    });
    expect(server.stats.requests).toBe(0);
  });

  it("takes its model from LEGATE_MODEL, and says so when there is none", async () => {
    const { host, server } = await setUp(echo, { model: undefined });
    vi.stubEnv("LEGATE_MODEL", undefined);
    await expect(host.generate("Go")).rejects.toThrow(/No model.*LEGATE_MODEL/);
    vi.stubEnv("LEGATE_MODEL", server.hostOptions.model);
    expect(await host.generate("Go")).toMatchObject({ content: "Did Go" });
  });

  it("refuses a pool or a clock that is not one", () => {
    expect(() => new Legate({ pool: { capacity: 8 } as never })).toThrow(/pool.*DelegationPool/);
    expect(() => new Legate({ clock: {} as never })).toThrow(/clock/);
  });

  it("lets a script exit by itself once its workers are done, with a handle still open", async () => {
    const { server } = await setUp(({ task }) => (task === "pause" ? calling(call("look")) : "Done."));
    const script = `
      import { Legate } from "legate";
      const host = new Legate(JSON.parse(process.argv[1]));
      host.onEvent((event) => event.type === "run-end" && console.log(event.outcome.status));
      await host.runIsolatedAgent({ id: "scout", instructions: "Look." }, "pause", { leg: { budgetToolCalls: 1 } });
      await host.spawnDelegate({ task: "DELAY:200" });`;
    const options = JSON.stringify({ ...server.hostOptions, store: join(temporaryFolder(), "legate.db") });
    const { stdout } = await promisify(execFile)(process.execPath, [
      "--import",
      "tsx",
      "--input-type=module",
      "-e",
      script,
      options,
    ]);

    expect(stdout).toBe("in_progress\ncompleted\n");
  });
});

describe("a leg", () => {
  const looking = () => calling(call("look"));
  const leg = { budgetToolCalls: 1 };

  it("finds the very objects of the tool context that the first one had", async () => {
    const { host } = await setUp(looking);
    host.registerTool(
      "look",
      tool((_, { found }) => (found as string[]).push("clue")),
    );
    const found: string[] = [];
    const { handle = "" } = await host.runIsolatedAgent(agent("scout"), "Go", { leg, toolContext: { found } });
    await host.continueAgent(handle);

    expect(found).toEqual(["clue", "clue"]);
  });

  it("can be continued for ten minutes after each pause", async () => {
    const clock = manualClock();
    const { host } = await setUp(({ step }) => calling(call("look", { step })), { clock });
    host.registerTool(
      "look",
      tool(({ step }) => `Page ${step}`),
    );
    const { handle = "" } = await host.runIsolatedAgent(agent("scout"), "Go", { leg });
    const stopReasons = [];
    for (const ms of [599_999, 599_999, 600_000]) {
      clock.advance(ms);
      stopReasons.push((await host.continueAgent(handle)).stopReason);
    }

    expect(stopReasons).toEqual(["tool-budget", "tool-budget", "handle-expired"]);
  });

  it("counts budgetMs from the grant of its slot", async () => {
    const [clock, door] = [manualClock(), doors()];
    const { host } = await setUp(door.held, { clock, capacity: 1 });
    await host.spawnDelegate({ task: "blocker" });
    const paused = host.runIsolatedAgent(agent("scout"), "Go", { leg: { budgetMs: 1000 } });
    await expect.poll(() => host.poolStats().queued).toBe(1);
    clock.advance(5000);
    door.open("blocker");
    await door.reached("Go");
    clock.advance(1000);

    expect(await paused).toMatchObject({ stopReason: "time-limit", leg: { durationMs: 1000 } });
    expect(host.poolStats().inUse).toBe(1);
  });
});

it("a collect waits five minutes by default", async () => {
  const clock = manualClock();
  const { host } = await setUp(() => never, { clock });
  await host.spawnDelegate({ task: "a" });
  const started = clock.now();
  const waited = host.collectDelegates().then(({ timedOut }) => timedOut && clock.now() - started);
  clock.advance(299_999);
  await host.collectDelegates({ waitMs: 0 });
  await host.collectDelegates({ waitMs: 0 });
  clock.advance(1);

  expect(await waited).toBe(300_000);
});
