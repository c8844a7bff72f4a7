import type { Clock, ModelInfo } from "legate";
import { expect, it } from "vitest";
import { scout } from "../support/agents.ts";
import { backend } from "../support/backend.ts";
import { setUp } from "../support/fixture.ts";

/** Time stands still, except that a wait of under two seconds ends at once and moves it on. */
function leapingClock(): Clock {
  let now = Date.now();
  return {
    now: () => now,
    after(ms, callback) {
      if (ms >= 2000) return () => {};
      const at = now + ms;
      const timer = setImmediate(() => {
        now = Math.max(now, at);
        callback();
      });
      return () => clearImmediate(timer);
    },
  };
}

/** Runs workers on two hosts against a server that refuses what passes `limit` in any minute. Gives the share used. */
async function shareUsed(info: ModelInfo, limit: number, workers: number, weight: number) {
  const clock = leapingClock();
  const arrivals: number[] = [];
  const { host, newHost, server } = await setUp(
    () => {
      const now = clock.now();
      if ((arrivals.at(-Math.floor(limit / weight)) ?? 0) > now - 60_000) return { error: { status: 429 } };
      arrivals.push(now);
      return { text: "Done", usage: { input: weight - 1, output: 1 } };
    },
    { clock, name: "app", modelInfo: { "scripted/model": info }, server: { record: false } },
  );
  const hosts = [host, await newHost()];
  const definition = { ...scout, tools: [], instructions: "word ".repeat(weight * 0.8) || "Go." };
  let started = 0;
  const lanes = Array.from({ length: 8 }, async (_, lane) => {
    while (started < workers) await hosts[lane % 2]?.runIsolatedAgent(definition, `job ${started++}`);
  });
  await Promise.all(lanes);

  expect([arrivals.length, server.stats.requests]).toEqual([workers, workers]);
  const wholeMinutes = Math.ceil((workers * weight) / limit) - 1;
  const end = (arrivals[0] as number) + wholeMinutes * 60_000;
  return (arrivals.filter((at) => at < end).length * weight) / wholeMinutes / limit;
}

it("keeps requestsPerMinute across hosts, and uses nearly all of it", { timeout: 120_000 }, async () => {
  const workers = backend.name === "sqlite" ? 2000 : 700;
  expect(await shareUsed({ requestsPerMinute: 500 }, 500, workers, 1)).toBeGreaterThan(0.9);
});

it("keeps tokensPerMinute across hosts, and uses nearly all of it", { timeout: 120_000 }, async () => {
  expect(await shareUsed({ tokensPerMinute: 100_000 }, 100_000, 400, 1000)).toBeGreaterThan(0.9);
});

it("lets a request that is larger than a minute's tokens go alone", async () => {
  const { host } = await setUp(["Done"], { modelInfo: { "scripted/model": { tokensPerMinute: 100 } } });
  expect(await host.generate("word ".repeat(1000))).toMatchObject({ content: "Done" });
});

it("lets calls be cancelled while they wait, and holds up no other model", async () => {
  const clock = leapingClock();
  const { host, server } = await setUp(() => "Done", {
    clock,
    modelInfo: { "scripted/model": { requestsPerMinute: 1 } },
  });
  await host.generate("First");
  const controller = new AbortController();
  const waiting = ["a", "b", "c"].map((input) => host.generate({ input, abortSignal: controller.signal }));
  await host.generate({ input: "Other", model: "scripted/other" });
  controller.abort();
  await Promise.allSettled(waiting);
  expect(server.requests.map(({ task }) => task)).toEqual(["First", "Other"]);
});
