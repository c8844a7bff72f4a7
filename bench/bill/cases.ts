import type { Job } from "./job.ts";

export interface Case extends Job {
  /** How many times less than the AI SDK's Legate's bill should be. */
  target?: number;
}

const usual: Job = {
  workers: 20,
  instructions: 20,
  task: 20,
  answer: 100,
  steps: 1,
  pages: 0,
  leads: 0,
  through: "delegate_each",
  api: "messages",
  pool: Infinity,
  nodes: 0,
};

/** 20 workers share 20,000 tokens of instructions, and take two steps each. */
const shared: Job = { ...usual, instructions: 20_000, steps: 2, through: "agent" };
/** One task of 200 tokens for each of 200 items, with answers of 20. */
const each: Job = { ...usual, workers: 200, task: 200, answer: 20 };
/** 12 workers need the 30,000 tokens that their supervisor has read, and take two steps with them. */
const fork: Job = { ...usual, workers: 12, pages: 12, steps: 2 };

export const mainCases: Record<string, Case> = {
  shared: { ...shared, target: 3 },
  each: { ...each, target: 2.5 },
  fork: { ...fork, target: 3 },
};

export const cases: Record<string, Case> = {
  ...mainCases,
  "shared-small": { ...shared, workers: 3, instructions: 2000 },
  "shared-large": { ...shared, workers: 100, instructions: 50_000, answer: 20 },
  "shared-uncacheable": { ...shared, instructions: 500 },
  "shared-long": { ...shared, workers: 8, steps: 8 },
  "each-small": { ...each, workers: 10 },
  "each-long-task": { ...each, workers: 40, task: 3000 },
  "fork-small": { ...fork, workers: 3, pages: 2 },
  "shared-pool-of-4": { ...shared, pool: 4 },
  "fork-pool-of-4": { ...fork, pool: 4 },
  "shared-nested": { ...shared, leads: 4 },
  "shared-background": { ...shared, through: "delegate_task" },
  "shared-each": { ...shared, through: "delegate_each" },
  "fork-background": { ...fork, through: "delegate_task" },
  "shared-fleet": { ...shared, nodes: 2 },
  "fork-fleet": { ...fork, nodes: 2 },
  "shared-openai": { ...shared, api: "responses" },
  "each-openai": { ...each, api: "responses" },
  "fork-openai": { ...fork, api: "responses" },
  "shared-gemini": { ...shared, api: "gemini" },
  "each-gemini": { ...each, api: "gemini" },
  "fork-gemini": { ...fork, api: "gemini" },
};
