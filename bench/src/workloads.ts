import type { ContenderId } from "./contenders/index.ts";
import type { Metric } from "./metrics.ts";

/** One round: a supervisor calls `workers` workers at once, and each looks up `lookups` pages before it answers. */
export interface Job {
  workers: number;
  lookups: number;
  streamed?: boolean;
  /** There is no supervisor, and each worker is a user's chat. */
  chats?: boolean;
  /** The wait before each reply. */
  latencyMs?: number;
  /** The wait between the events of a stream. */
  paceMs?: number;
  tls?: boolean;
}

export interface Workload {
  title: string;
  kind: "steps" | "startup" | "cancel" | "tokens";
  job: Job;
  contenders: ContenderId[];
  /** Rounds that are left out of the main figure. The first of them gives the cold one. */
  warmUpRounds: number;
  rounds: number;
  /** How many times lower than the best peer's each figure should be. */
  targets: Partial<Record<Metric, number>>;
  /** The most CPU that Legate should take, as a multiple of the floor's. */
  mostOverFloor?: number;
}

const peers: ContenderId[] = ["ai-sdk", "openai-agents", "mastra", "deepagents"];
const everyone: ContenderId[] = ["legate", ...peers, "bare-loop"];
const anthropic: ContenderId[] = ["legate-anthropic", "ai-sdk-anthropic"];

const usual: Job = { workers: 50, lookups: 5 };
const streamed: Job = { ...usual, streamed: true };
const chats: Job = { workers: 200, lookups: 0, streamed: true, chats: true };
const wide: Job = { workers: 1000, lookups: 2, latencyMs: 200 };

// V8 optimises a function by how often it has run, so warm-up is counted in work and not in time: the same rounds for
// everyone, enough for about 3,000 steps. A fixed time would give the faster contender more practice.
const WARM_UP_STEPS = 3000;

/** The model calls of one round. */
export function stepsOf({ workers, lookups, chats }: Job): number {
  return workers * (lookups + 1) + (chats ? 0 : 2);
}

function steps(title: string, job: Job, targets: Workload["targets"], contenders = everyone): Workload {
  const rounds = Math.ceil(WARM_UP_STEPS / stepsOf(job));
  return { title, kind: "steps", job, contenders, warmUpRounds: rounds, rounds, targets };
}

/** A model object's own work is most of a step, so the target is set against the object alone. */
function bridged(title: string, job: Job): Workload {
  return { ...steps(title, job, {}, ["legate-bridge", "ai-sdk", "bare-bridge"]), mostOverFloor: 1.2 };
}

/** For workloads on which a peer would take minutes over the usual warm-up. */
const fewRounds = { warmUpRounds: 2, rounds: 2 };
const oneWorker = { job: { workers: 1, lookups: 1 }, warmUpRounds: 0, rounds: 1 };

export const workloads = {
  plain: steps("50 workers, 5 lookups each", usual, { cpuMs: 4, coldCpuMs: 3 }),
  options: steps("50 workers, with a session, a cost budget, a listener and a hook", usual, {}, [
    "legate-options",
    "ai-sdk",
  ]),
  streamed: steps("50 workers, streamed", streamed, { cpuMs: 7 }),
  paced: steps("50 workers, streamed with 10 ms between chunks", { ...streamed, paceMs: 10 }, { cpuMs: 4 }),
  long: steps("4 workers, 100 lookups each", { workers: 4, lookups: 100 }, { cpuMs: 5 }),
  wide: steps("1,000 workers, 200 ms latency", wide, { cpuMs: 2.5 }),
  widest: steps("5,000 workers, 200 ms latency", { ...wide, workers: 5000 }, { cpuMs: 4, peakRssMb: 2.5 }),
  tls: steps("50 workers, over TLS", { ...usual, tls: true }, {}),
  bridge: bridged("AI SDK model object", usual),
  "bridge-streamed": bridged("AI SDK model object, streamed", streamed),
  "bridge-wide": bridged("AI SDK model object, 1,000 workers", wide),
  provider: steps("Anthropic provider", usual, { cpuMs: 2 }, anthropic),
  "provider-streamed": steps("Anthropic provider, streamed", streamed, { cpuMs: 2 }, anthropic),
  chats: {
    ...steps("200 streamed chats at once", chats, { cpuMs: 3 }, ["legate-chat", "ai-sdk-chat"]),
    ...fewRounds,
  },
  // eve always streams, and runs at most 32 tasks at once.
  durable: {
    ...steps("30 workers, streamed and journalled", { ...streamed, workers: 30 }, {}, ["legate", "eve"]),
    ...fewRounds,
  },
  startup: {
    title: "Import and construct",
    kind: "startup",
    ...oneWorker,
    contenders: ["legate", "legate-json-schema", ...peers],
    targets: { startMs: 5 },
  },
  cancel: {
    title: "Cancel, to the last of 1,000 connections closing",
    kind: "cancel",
    job: { workers: 1000, lookups: 1 },
    contenders: ["legate", ...peers],
    warmUpRounds: 1,
    rounds: 3,
    targets: { cancelMs: 1 },
  },
  tokens: {
    title: "Tokens on each call (o200k_base)",
    kind: "tokens",
    ...oneWorker,
    contenders: everyone,
    targets: {},
  },
} satisfies Record<string, Workload>;

export type WorkloadId = keyof typeof workloads;
