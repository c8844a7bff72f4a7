import type { PoolClient } from "pg";
import { LegateError } from "../core/errors.ts";
import type { Operation } from "../core/store.ts";
import { formatVersion, migrate } from "../store/migrations.ts";
import { type Dialect, execute, lock, one } from "../store/sql.ts";
import { Conversation } from "./conversation.ts";
import type { Database } from "./database.ts";
import type { Peers } from "./peers.ts";
import type { Settings } from "./settings.ts";

const dialect: Dialect = { key: 'TEXT COLLATE "C"', compact: "" };

/** What only a fleet needs, beside the store's tables and BullMQ's. */
const fleetTables = [
  `CREATE TABLE nodes (
    id ${dialect.key} PRIMARY KEY, host ${dialect.key} NOT NULL, seen_at TIMESTAMPTZ NOT NULL, lease INTERVAL NOT NULL,
    capacity INTEGER, working BOOLEAN NOT NULL)`,
  `CREATE TABLE receipts (
    node ${dialect.key} NOT NULL, serial BIGINT NOT NULL, applied BOOLEAN NOT NULL, PRIMARY KEY (node, serial))`,
  "CREATE INDEX served_runs ON runs (host, session, ended_at) WHERE ended_at IS NOT NULL AND started_at IS NOT NULL",
  "CREATE INDEX waiting_jobs_by_session ON job (queue, name, priority) WHERE state = 'waiting'",
];

/** Creates or migrates the schema. Nodes that start together take turns, and all but the first find nothing to do. */
export function prepareSchema(database: Database, { bullmq }: Peers, settings: Settings): Promise<void> {
  return database.withClient(async (client: PoolClient) => {
    const conversation = new Conversation(database, client, "");
    const exists = await conversation.run(hasTable("nodes"));
    if (exists) await conversation.run(formatVersion(settings.where));
    else await conversation.run(checkEncoding(settings.where));
    // Its migrator needs the right to create schemas even when it has nothing to do.
    if (!exists || (await bullmq.assertSchemaCompatibility(client, settings.schema)) < bullmq.LATEST_SCHEMA_VERSION)
      await bullmq.runMigrations(client, settings.schema);
    conversation.tell("BEGIN");
    try {
      await conversation.run(createTables(settings.where));
    } catch (error) {
      await conversation.ask("ROLLBACK");
      throw error;
    }
    await conversation.ask("COMMIT");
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

function* createTables(where: string): Operation<void> {
  yield* lock("schema");
  yield* migrate(dialect, where);
  if (!(yield* hasTable("nodes"))) for (const statement of fleetTables) yield* execute(statement);
}

function* hasTable(name: string): Operation<boolean> {
  const sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?";
  return (yield* one(sql, name)) !== undefined;
}
