import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { latch } from "../support/fixture.ts";
import { call } from "./fleet.ts";
import { onOneSchema } from "./one-schema.ts";

/** The statements that are sent from now on and contain `part`, each with its connection and its answer. */
function watchStatements(part: string) {
  const query = vi.spyOn(pg.Client.prototype, "query");
  onTestFinished(() => query.mockRestore());
  return () =>
    query.mock.calls.flatMap(([config], index) => {
      const { text, values } = config as unknown as pg.QueryConfig;
      const rows = query.mock.settledResults[index]?.value?.rows ?? [];
      return text?.includes(part) ? { text, values, rows, client: query.mock.contexts[index] as pg.Client } : [];
    });
}

interface Plan {
  "Relation Name"?: string;
  "Actual Rows": number;
  "Actual Loops": number;
  "Rows Removed by Filter"?: number;
  Plans?: Plan[];
}

function rowsScanned(plan: Plan): number {
  const own = (plan["Actual Rows"] + (plan["Rows Removed by Filter"] ?? 0)) * plan["Actual Loops"];
  return (plan.Plans ?? []).reduce((sum, below) => sum + rowsScanned(below), plan["Relation Name"] ? own : 0);
}

test("a stuck worker does not make another session's collector read its pending workers", async () => {
  const gates = Array.from({ length: 30 }, () => latch());
  const { newHost, sql } = await onOneSchema(({ task }) => gates[Number(task)]?.opened.then(() => "Done.") ?? "Bad.");
  const host = newHost({ leaseMs: 2000, maxConcurrent: 32 });
  host.onEvent(() => {});
  await host.work();
  await sql("ALTER TABLE $schema.entries ADD CONSTRAINT no_room CHECK (body NOT LIKE '%Bad.%')");
  await host.spawnDelegate({ task: "bad", sessionId: "bad" });
  await expect(host.collectDelegates({ sessionId: "bad" })).rejects.toMatchObject({ code: "store-error" });
  for (const index of gates.keys()) await host.spawnDelegate({ task: `${index}` });

  const statements = watchStatements('"claimedBy"');
  for (const gate of gates) {
    const collecting = host.collectDelegates();
    gate.open();
    await collecting;
  }
  expect(statements().flatMap(({ rows }) => rows)).toHaveLength(gates.length);
});

test("a run's usage is summed from its own tree, in a store that was never analysed", async () => {
  const { newHost, sql } = await onOneSchema(() => "Done.");
  const host = newHost();
  await host.listRuns();
  await sql("ALTER TABLE $schema.runs SET (autovacuum_enabled = false)");
  await sql(`INSERT INTO $schema.runs (id, host, session, tree_id, turn_id, kind, agent_id, label, depth, phase, created_at, ended_at)
    SELECT n, 'n', n, n, n, 'turn', 'a', 'a', 0, 'done', 1, 1 FROM generate_series(1, 2000) AS n`);
  const { runId } = await host.generate("Go.");

  const statements = watchStatements("RECURSIVE");
  await host.getRun(runId);
  // On the host's own connection, whose settings bear on the plan.
  const [sum] = statements();
  const explained = await sum?.client.query(`EXPLAIN (ANALYZE, FORMAT JSON) ${sum.text}`, sum.values);
  expect(rowsScanned(explained?.rows[0]["QUERY PLAN"][0].Plan)).toBeLessThan(10);
});

test.each(["never analysed", "analysed"])(
  "a cancellation reads its own tree, in a busy store that was %s",
  async (state) => {
    const { newHost, server, sql } = await onOneSchema(({ task }) =>
      task === "Go." ? call("helper", { task: "Wait." }) : { fault: "stall" },
    );
    const host = newHost();
    host.registerAgentTool({ id: "helper", description: "Helps.", instructions: "Help." });
    await host.work();
    for (const table of ["runs", "callers"]) await sql(`ALTER TABLE $schema.${table} SET (autovacuum_enabled = false)`);
    await sql(`INSERT INTO $schema.runs (id, host, session, tree_id, turn_id, kind, agent_id, label, depth, phase, created_at)
    SELECT n, 'other', n, n, n, 'turn', 'a', 'a', 0, 'queued', 1 FROM generate_series(1, 5000) AS n`);
    await sql(`INSERT INTO $schema.callers (caller_id, call_key, run_id, joined, waiting, created_at)
    SELECT n / 10, n, n, 0, 1, 1 FROM generate_series(1, 5000) AS n`);
    if (state === "analysed") await sql("ANALYZE $schema.runs, $schema.callers");
    const aborter = new AbortController();
    const turn = host.generate({ input: "Go.", abortSignal: aborter.signal });
    await expect.poll(() => server.stats.requests).toBe(2);

    const statements = watchStatements("caller_id = ");
    aborter.abort();
    await turn;
    const scanned: number[] = [];
    for (const { client, text, values } of statements()) {
      const explained = await client.query(`EXPLAIN (ANALYZE, FORMAT JSON) ${text}`, values);
      scanned.push(rowsScanned(explained.rows[0]["QUERY PLAN"][0].Plan));
    }
    expect(scanned.length).toBeGreaterThan(5);
    expect(Math.max(...scanned)).toBeLessThan(20);
  },
);

test("listing one session's approvals reads no other session's", async () => {
  const { newHost } = await onOneSchema(({ step }) => (step > 0 ? "Done." : call("deploy", {})));
  const host = newHost({}, { approvals: "queue" });
  host.registerTool("deploy", {
    description: "Deploys.",
    inputSchema: { type: "object" },
    needsApproval: true,
    execute() {},
  });
  const turns = ["a", "b", "c"].map((sessionId) => host.generate({ input: "Go.", sessionId }));
  await expect.poll(() => host.listApprovals()).toHaveLength(3);

  const statements = watchStatements("SELECT request");
  expect(await host.listApprovals({ sessionId: "b" })).toMatchObject([{ sessionId: "b" }]);
  expect(statements().flatMap(({ rows }) => rows)).toHaveLength(1);
  for (const { id } of await host.listApprovals()) await host.resolveApproval(id, { approved: false });
  await Promise.all(turns);
});
