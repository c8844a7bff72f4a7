// One sample, in a process of its own. Work is queued first and drained after, so that each half has a figure.
import { once } from "node:events";
import { createPostgresBackend, Queue, Worker } from "bullmq";
import { Legate, type LegateOptions } from "legate";
import { postgres } from "legate/postgres";

export interface Job {
  kind: "bullmq" | "legate" | "wake";
  runs: number;
  steps: number;
  url: string;
  hostOptions: LegateOptions;
}

export type Timing = Record<string, number>;

interface Round {
  enqueue(index: number): Promise<unknown>;
  /** Starts a worker, and settles when it has done everything. */
  drain(): Promise<void>;
  close(): Promise<unknown>;
}

const { kind, runs, steps, url, hostOptions }: Job = JSON.parse(process.argv[2] as string);
const [schema, bound] = ["bench", 64];

async function bullmqRound(name: string): Promise<Round> {
  const connection = { connectionString: url, schema, migrate: true };
  const queue = new Queue(name, { connection }, createPostgresBackend);
  const options = { connection, concurrency: bound, autorun: false, removeOnComplete: { count: 0 } };
  const worker = new Worker(name, async () => {}, options, createPostgresBackend);
  await Promise.all([queue.setGlobalConcurrency(bound), worker.waitUntilReady()]);
  return {
    enqueue: (index) => queue.add("empty", { index }),
    drain: () =>
      new Promise((resolve, reject) => {
        let done = 0;
        worker.on("completed", () => ++done === runs && resolve());
        worker.run().catch(reject);
      }),
    close: () => Promise.all([worker.close(), queue.close()]),
  };
}

/** One node that spawns and collects, and one that works. They meet only in the database. */
async function twoNodes(name: string): Promise<[Legate, Legate]> {
  const newNode = async (): Promise<Legate> => {
    const host = new Legate({ ...hostOptions, name, store: postgres({ url, schema, maxConcurrent: bound }) });
    host.registerTool("lookup", {
      description: "Gives 2 KB.",
      inputSchema: { type: "object", properties: { step: { type: "number" } } },
      execute: (input) => JSON.stringify(input).padEnd(2048, "x"),
    });
    await host.listRuns();
    return host;
  };
  return [await newNode(), await newNode()];
}

async function legateRound(name: string): Promise<Round> {
  const [caller, worker] = await twoNodes(name);
  return {
    enqueue: (index) => caller.spawnDelegate({ task: `${steps} steps of job ${index}` }),
    async drain() {
      await worker.work();
      const { completed } = await caller.collectDelegates({ mode: "all" });
      if (completed.filter(({ ok }) => ok).length !== runs) throw new Error("Not every worker completed.");
    },
    close: () => Promise.all([caller.dispose(), worker.dispose()]),
  };
}

async function throughput(round: Round): Promise<Timing> {
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  await Promise.all(Array.from({ length: runs }, (_, index) => round.enqueue(index)));
  const queuedAt = performance.now();
  await round.drain();
  const [{ user, system }, end] = [process.cpuUsage(cpu), performance.now()];
  return {
    drainedPerSecond: (runs / (end - queuedAt)) * 1000,
    endToEndPerSecond: (runs / (end - start)) * 1000,
    nodeCpuMs: (user + system) / 1000 / runs,
  };
}

/** From just before the outcome is written, to the collector's return. */
async function wake([caller, worker]: [Legate, Legate]): Promise<Timing> {
  await worker.work();
  const delays: number[] = [];
  for (let index = 0; index < runs; index++) {
    const { runId } = await caller.spawnDelegate({ task: `1 step of job ${index} DELAY:10` });
    await caller.collectDelegates();
    const returnedAt = Date.now();
    delays.push(returnedAt - ((await caller.getRun(runId))?.endedAt as number));
  }
  return { wakeMs: delays.sort((a, b) => a - b)[runs >> 1] as number };
}

async function prepare(): Promise<() => Promise<Timing>> {
  if (kind === "wake") {
    const nodes = await twoNodes("measured");
    return () => wake(nodes);
  }
  const newRound = kind === "bullmq" ? bullmqRound : legateRound;
  const warmUp = await newRound("warm-up");
  await throughput(warmUp);
  await warmUp.close();
  const round = await newRound("measured");
  return () => throughput(round);
}

const measure = await prepare();
process.send?.("ready");
await once(process, "message");
process.send?.(await measure());
