// Times the inspector's API over 100,000 stored runs of a scripted model, 5,000 of them in one tree.
// node --import tsx bench/inspector.ts [postgres://… of an empty database]
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Legate, type LegateOptions } from "legate";
import { startInspector } from "legate/inspector";
import { postgres } from "legate/postgres";
import { type ScriptedToolCall, startChatServer } from "legate/testing";
import type { Operation } from "../src/core/store.ts";
import { runtimeOf } from "../src/host.ts";
import { execute } from "../src/store/sql.ts";

const smallTrees = 100;
const copies = 190;
const wideTree = 5000;
const repeats = 9;

let release = (): void => {};
const released = new Promise<void>((resolve) => {
  release = resolve;
});
const workers = (count: number, task: string): ScriptedToolCall[] =>
  Array.from({ length: count }, (_, index) => ({ name: "worker", input: { task: `${task}, part ${index}` } }));
const server = await startChatServer(
  async ({ system, task, step }) => {
    const isWide = task.startsWith("Wide");
    if (!system) return step > 0 ? "Done." : { toolCalls: workers(isWide ? wideTree - 1 : 4, task) };
    if (isWide) await released;
    return isWide && step < 3 ? { toolCalls: [{ name: "look", input: { step } }] } : "Done.";
  },
  { record: false },
);

const [url] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), "legate-bench-"));
const store = (): LegateOptions["store"] => (url ? postgres({ url }) : join(folder, "legate.db"));
const host = new Legate({ ...server.hostOptions, name: "bench", store: store(), maxConcurrent: 64 });
host.registerTool("look", { description: "Looks.", inputSchema: { type: "object" }, execute: () => "x".repeat(2048) });
host.registerAgentTool({ id: "worker", description: "Works.", instructions: "Work." });
if (url) await host.work();

/** Stores the table's rows again and again under older ids, which is far quicker than running them. */
function* multiply(table: string, idColumns: string[]): Operation<void> {
  yield* execute(`CREATE TABLE copy AS SELECT * FROM ${table}`);
  const renaming = idColumns.map((column) => `${column} = ? || SUBSTR(${column}, 4)`).join(", ");
  for (let copy = 1; copy < copies; copy++) {
    yield* execute(`UPDATE copy SET ${renaming}`, ...idColumns.map(() => String(copy).padStart(3, "0")));
    yield* execute(`INSERT INTO ${table} SELECT * FROM copy`);
  }
  yield* execute("DROP TABLE copy");
}

for (let index = 0; index < smallTrees; index++)
  await host.generate({ input: `Job ${index}`, sessionId: `session ${index % 32}` });
const tables = {
  runs: ["id", "tree_id", "parent_id"],
  entries: ["run_id"],
  run_words: ["run_id"],
  callers: ["caller_id", "run_id"],
};
for (const [table, idColumns] of Object.entries(tables))
  await runtimeOf(host).node.store.write(multiply, table, idColumns);

const viewer = new Legate({ store: store() });
const inspector = await startInspector(viewer);
const link = new URL(inspector.url);
const headers = { Authorization: `Bearer ${link.searchParams.get("token")}` };
const rows: Record<string, object> = {};

async function measure(name: string, path: string): Promise<void> {
  const times: number[] = [];
  const before = process.cpuUsage();
  for (let repeat = 0; repeat <= repeats; repeat++) {
    const startedAt = performance.now();
    const response = await fetch(`${link.origin}/api/${path}`, { headers });
    const body = await response.text();
    if (!response.ok) throw new Error(`${path}: ${body}`);
    times.push(Math.round(performance.now() - startedAt));
  }
  const { user, system } = process.cpuUsage(before);
  rows[name] = {
    "first ms": times.shift(),
    "median ms after": times.sort((a, b) => a - b)[(repeats - 1) / 2],
    "mean CPU ms": Math.round((user + system) / 1000 / (repeats + 1)),
  };
}

// Loads fetch, so that the first row does not pay for that.
await (await fetch(`${link.origin}/api/runs?limit=1`, { headers })).text();
const turn = host.generate({ input: "Wide job", sessionId: "wide", budget: { maxRuns: wideTree } });
while ((await host.operator.listTrees({ limit: 1 }))[0]?.tree.runs !== wideTree || server.stats.active < 64)
  await delay(200);
const treeId = (await host.operator.listTrees({ limit: 1 }))[0]?.runId;
await measure("Counts, with the wide tree open", "status");
await measure("50 trees, with it open", "runs?limit=50");
await measure("Its first 100 bars, open", `runs/${treeId}/tree`);

release();
await turn;
await measure("Counts, with nothing open", "status");
await measure("50 trees", "runs?limit=50");
await measure("Open trees", "runs?limit=50&open=true");
await measure("The 50 costliest trees", "runs?limit=50&order=spend");
await measure("One session's trees", "runs?limit=50&session=session+7");
const listed = await host.operator.listTrees({ limit: 33 });
await measure("The subtotals of all 33 sessions", `sessions?of=${listed.map(({ runId }) => runId)}`);
await measure("A search that all trees match", "runs?limit=50&search=part");
await measure("A search that none matches", "runs?limit=50&search=absent");
await measure("The wide tree's first 100 bars", `runs/${treeId}/tree`);
await measure("Its last 100 bars", `runs/${treeId}/tree?offset=${wideTree - 100}`);
await measure("Its supervisor", `runs/${treeId}`);
await measure("A page of that conversation", `runs/${treeId}/conversation?offset=2500`);

const where = `${url ? "PostgreSQL" : "SQLite"}, Node ${process.version}, ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}`;
console.log(`${smallTrees * 5 * copies + wideTree} runs of a scripted model. ${where}.`);
console.table(rows);
await inspector.close();
await Promise.all([viewer.dispose(), host.dispose(), server.close()]);
rmSync(folder, { recursive: true });
