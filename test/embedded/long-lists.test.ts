import { scriptedModel } from "legate/testing";
import { expect, it } from "vitest";
import { times } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { manualClock } from "../support/manual-clock.ts";

it("a host holds no more for a longer list, though its items have a model object and a secret", async () => {
  const clock = manualClock();
  const { host } = await setUp([], { clock, capacity: 32, model: scriptedModel(() => "Done.", { record: false }) });
  const run = (count: number) =>
    host.delegateEach({ task: "Judge", items: times(count, String), toolContext: { token: "t" } }).result;
  await run(1100);
  // Whatever is held for a finished run has a timer that lets it go.
  const timers = clock.timersLeft();
  await run(100);
  expect(clock.timersLeft()).toBeLessThanOrEqual(timers);
});
