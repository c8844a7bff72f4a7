import { LegateError } from "../core/errors.ts";
import type { Operation } from "../core/store.ts";
import { formatVersion, migrate, migrationsWith } from "../store/migrations.ts";
import { type Dialect, lock, one } from "../store/sql.ts";
import type { Database } from "./driver/database.ts";
import { Pipeline } from "./driver/pipeline.ts";
import { migrateQueue, sessionIndex } from "./fleet/bullmq.ts";
import type { Peers } from "./peers.ts";
import type { Settings } from "./settings.ts";

const dialect: Dialect = { key: 'TEXT COLLATE "C"', compact: "" };

const migrations = migrationsWith({
  1: [
    `CREATE TABLE nodes (
      id ${dialect.key} PRIMARY KEY, host ${dialect.key} NOT NULL, seen_at TIMESTAMPTZ NOT NULL, lease INTERVAL NOT NULL,
      capacity INTEGER, working BOOLEAN NOT NULL)`,
    `CREATE TABLE receipts (
      node ${dialect.key} NOT NULL, serial BIGINT NOT NULL, applied BOOLEAN NOT NULL, PRIMARY KEY (node, serial))`,
    "CREATE INDEX served_runs ON runs (host, session, ended_at) WHERE ended_at IS NOT NULL AND started_at IS NOT NULL",
    sessionIndex,
  ],
});

/** Creates or migrates the schema. Nodes that start together take turns, and all but the first find nothing to do. */
export function prepareSchema(database: Database, peers: Peers, { schema, where }: Settings): Promise<void> {
  return database.withClient(async (client) => {
    const pipeline = new Pipeline(database, client, "");
    const { rowCount } = await pipeline.query(
      "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'legate_format'",
    );
    const isNew = rowCount === 0;
    if (isNew) await pipeline.run(checkEncoding(where));
    else await pipeline.run(formatVersion(where));
    await migrateQueue(peers, client, schema, isNew);
    pipeline.send("BEGIN");
    try {
      await pipeline.run(lock("schema"));
      const isInUse = !isNew && (await pipeline.run(one("SELECT 1 FROM nodes WHERE seen_at + lease > now()")));
      await pipeline.run(migrate(dialect, where, migrations, Boolean(isInUse)));
    } catch (error) {
      await pipeline.query("ROLLBACK");
      throw error;
    }
    await pipeline.query("COMMIT");
  });
}

/** SQL_ASCII keeps bytes as they come. Any other encoding would fail a run at the first character that it lacks. */
function* checkEncoding(where: string): Operation<void> {
  const name = (yield* one<{ name: string }>("SELECT current_setting('server_encoding') AS name"))?.name;
  if (name === "UTF8" || name === "SQL_ASCII") return;
  throw new LegateError(
    "store-error",
    `The store ${where} has the encoding ${name}, which cannot hold all that a model may write. Create its database with ENCODING 'UTF8'.`,
  );
}
