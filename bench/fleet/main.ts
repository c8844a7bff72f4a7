// Measures a fleet beside empty BullMQ jobs on one PostgreSQL server: node --import tsx bench/fleet/main.ts
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startChatServer } from "legate/testing";
import pg from "pg";
import { startCluster } from "../../test/support/postgres-cluster.ts";
import type { Job, Timing } from "./subject.ts";

const { values } = parseArgs({
  options: { runs: { type: "string", default: "1000" }, repeats: { type: "string", default: "3" } },
});
const runs = Number(values.runs);
const manySteps = 11;

const cluster = await startCluster({ durable: true });
// The server is detached, so an interrupt would leave it running.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cluster.remove().then(() => process.exit(1)));
const sql = new pg.Client(cluster.url);
const server = await startChatServer(
  ({ task, step }) =>
    step + 1 < Number.parseInt(task, 10) ? { toolCalls: [{ name: "lookup", input: { step } }] } : "x".repeat(1024),
  { record: false },
);

/** The CPU time of the server's processes, living and ended, from Linux's counts in hundredths of a second. */
function serverCpuMs(): number {
  const leader = readFileSync(join(cluster.folder, "postmaster.pid"), "utf8").split("\n")[0];
  const children = readFileSync(`/proc/${leader}/task/${leader}/children`, "utf8").trim().split(" ");
  const ticks = [leader, ...children].flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 15),
  );
  return ticks.reduce((sum, count) => sum + Number(count), 0) * 10;
}

async function counters(): Promise<Record<string, number>> {
  const { rows } = await sql.query(
    "SELECT pg_current_wal_lsn() - '0/0' AS wal, pg_snapshot_xmax(pg_current_snapshot()) AS commits",
  );
  return { walKb: rows[0].wal / 1024, commits: Number(rows[0].commits), serverCpuMs: serverCpuMs() };
}

/** Runs a fresh process, which warms up and then says so. Costs are for one run. */
async function sample(job: Pick<Job, "kind" | "runs" | "steps">): Promise<Record<string, number>> {
  const whole: Job = { ...job, url: cluster.url, hostOptions: server.hostOptions };
  const child = fork(new URL("subject.ts", import.meta.url), [JSON.stringify(whole)]);
  const failed = once(child, "exit").then(([code]) => Promise.reject(new Error(`${job.kind} exited with ${code}.`)));
  const hear = async <Message>(): Promise<Message> => (await Promise.race([once(child, "message"), failed]))[0];
  await hear();
  const [before, requestsBefore] = [await counters(), server.stats.requests];
  child.send("go");
  const timing = await hear<Timing>();
  const after = await counters();
  if (server.stats.requests - requestsBefore !== job.runs * job.steps) throw new Error(`${job.kind} did other work.`);
  child.kill("SIGKILL");
  await failed.catch(() => {});
  await sql.query("DROP SCHEMA bench CASCADE");
  const costs = Object.entries(after).map(([name, value]) => [name, (value - (before[name] ?? 0)) / job.runs]);
  return { ...timing, ...Object.fromEntries(costs) };
}

const jobs = {
  "empty BullMQ job": { kind: "bullmq", runs, steps: 0 },
  "worker of 1 step": { kind: "legate", runs, steps: 1 },
  [`worker of ${manySteps} steps`]: { kind: "legate", runs: Math.ceil(runs / 4), steps: manySteps },
  wake: { kind: "wake", runs: 50, steps: 1 },
} as const;

try {
  await sql.connect();
  const samples = new Map(Object.keys(jobs).map((name) => [name, [] as Record<string, number>[]]));
  for (let repeat = 0; repeat < Number(values.repeats); repeat++)
    for (const [name, job] of Object.entries(jobs)) samples.get(name)?.push(await sample(job));

  const median = (name: string, figure: string): number => {
    const sorted = (samples.get(name) ?? []).map((one) => one[figure] as number).sort((a, b) => a - b);
    return sorted[sorted.length >> 1] as number;
  };
  const row = (figures: string[], value: (figure: string) => number): Record<string, number> =>
    Object.fromEntries(figures.map((figure) => [figure, Number(value(figure).toPrecision(3))]));
  const [empty, short, long] = Object.keys(jobs) as [string, string, string];
  const rates = ["drainedPerSecond", "endToEndPerSecond"];
  const costs = ["nodeCpuMs", "serverCpuMs", "commits", "walKb"];
  const { rows } = await sql.query("SHOW server_version");
  console.log(`Node ${process.version}, PostgreSQL ${rows[0].server_version} with fsync, a scripted model.`);
  console.log(`${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}. Medians of ${values.repeats}.`);
  console.table({
    ...Object.fromEntries(
      [empty, short, long].map((name) => [name, row([...rates, ...costs], (f) => median(name, f))]),
    ),
    "each further step": row(costs, (figure) => (median(long, figure) - median(short, figure)) / (manySteps - 1)),
    "1 step over BullMQ (target 0.5)": row(rates, (figure) => median(short, figure) / median(empty, figure)),
  });
  console.log(`A worker's end to its collector's return on another node (target 20): ${median("wake", "wakeMs")} ms`);
} finally {
  await Promise.all([sql.end(), server.close()]);
  await cluster.remove();
}
