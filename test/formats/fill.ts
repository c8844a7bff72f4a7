// Fills a store with work in every state, prints its manifest, and kills its own process: `fill.ts <path or URL>`.
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { GenerateOptions } from "legate";
import { postgres } from "legate/postgres";
import { longText, type Manifest, secret, startApp } from "./app.ts";

const where = process.argv[2] as string;
const isFleet = where.startsWith("postgres:");
const ahead = new Set([
  "charge",
  "poll",
  "Think it over 1",
  "Give an opinion 0",
  "Say who you are 0",
  "Use your own 0",
]);
const held: Record<string, string | undefined> = {};

const { host } = await startApp({ store: isFleet ? postgres({ url: where, leaseMs: 2000 }) : where }, (point, key) => {
  if (!ahead.has(point)) return undefined;
  held[point] = key ?? point;
  return new Promise(() => {});
});
if (isFleet) await host.work();

async function until(isSo: () => unknown) {
  while (!(await isSo())) await sleep(20);
}

const finish = async (options: GenerateOptions) => (await host.generate(options)).runId;

/** Starts a turn that will never end in this process, in a session of its own. */
async function begin(sessionId: string, options: GenerateOptions) {
  void host.generate({ ...options, sessionId });
  const find = async () => (await host.listRuns({ sessionId, kind: "turn" }))[0]?.runId;
  await until(find);
  return (await find()) as string;
}

const spawn = async (task: string, sessionId?: string) => (await host.spawnDelegate({ task, sessionId })).workerId;

const ids = {} as Manifest["ids"];
ids.tree = await finish({ input: "Review the log", sessionId: "tree" });
const greeting = await finish({ input: "My name is Ada", systemPrompt: "Be brief.", sessionId: "chat" });
ids.chat = await finish({ input: "I live in Turin", continueFrom: greeting });
ids.namedPlan = await finish({ input: "Plan the work", sessionId: "plan" });
ids.defaultPlan = await finish({ input: "Thank you", continueFrom: await finish({ input: "Plan the work" }) });
ids.namedWorker = await spawn("Sort the mail", "mail");
ids.defaultWorker = await spawn("Water the plants");
ids.note = (await host.bankArtifact(longText, { kind: "note" })).artifactId;
await until(async () => (await host.listRuns({ open: true })).length === 0);

ids.leg = ((await host.executeTool("stepper", { task: "Look around" })) as { handle: string }).handle;
ids.budget = await finish({ input: "Review the log", sessionId: "budget", budget: { maxRequests: 3 } });
ids.approval = await begin("approval", { input: "Ship it" });
await until(async () => (await host.listApprovals()).length === 1);

ids.modelObject = await begin("own", { input: "Use your own", model: "own" });
ids.agentModelObject = await begin("special", { input: "Ask the specialist" });
ids.inTool = await begin("payment", { input: "Take the payment" });
ids.inIdempotentTool = await spawn("Watch the build", "build");
ids.inModelCall = await spawn("Think it over", "thought");
host.setToolContext({ region: "eu", apiToken: secret });
ids.secret = await begin("secret", { input: "Say who you are" });
host.setToolContext({});
await until(() => Object.keys(held).length === ahead.size);
ids.pollKey = held.poll as string;

// Four workers hold the four slots, so this one waits in the queue.
ids.queued = await spawn("Wait your turn", "queue");
await sleep(500);
writeSync(1, JSON.stringify({ madeAt: Date.now(), ids } satisfies Manifest));
process.kill(process.pid, "SIGKILL");
