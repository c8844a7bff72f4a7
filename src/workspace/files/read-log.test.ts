import { expect, it } from "vitest";
import { ReadLog } from "./read-log.ts";

it("forgets old runs, but not one that goes on reading", () => {
  const log = new ReadLog();
  for (let run = 0; run < 100_000; run++) {
    log.record(`run${run}`, "/a", "v1", [0, Infinity]);
    if (run % 10_000 === 0) log.record("busy", "/a", "v1", [run, run + 10_000]);
  }
  expect(log.unread("run0", "/a", "v1")).toBeUndefined();
  expect(log.unread("run80000", "/a", "v1")).toEqual([]);
  expect(log.unread("busy", "/a", "v1")).toEqual([[100_000, Infinity]]);
});
