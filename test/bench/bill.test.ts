// Holds Legate's simulated bill near the floor.
import { test } from "vitest";
import { cases } from "../../bench/bill/cases.ts";
import { floorOf } from "../../bench/bill/floor.ts";
import type { Job } from "../../bench/bill/job.ts";
import { legate } from "../../bench/bill/legate.ts";
import { takeSample } from "../../bench/bill/sample.ts";

const names = [
  "shared",
  "shared-nested",
  "shared-background",
  "shared-openai",
  "each-long-task",
  "fork",
  "fork-gemini",
];

test.concurrent.for(names)("%s costs under 1.15 times the floor", async (name, { expect }) => {
  const job = cases[name] as Job;
  const { dollars } = await takeSample(job, legate);
  expect(dollars / floorOf(job)).toBeLessThan(1.15);
});
