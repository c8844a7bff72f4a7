import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Legate, StoreProvider } from "legate";
import { postgres } from "legate/postgres";
import { afterAll, inject } from "vitest";

/** The kind of store that the tests under test/behaviour and test/store run on. */
export interface Backend {
  name: "sqlite" | "postgres";
  /** An empty store. Each call of `store` gives the option for one more host on it. */
  newStore(capacity: number): Promise<{ store(): string | StoreProvider; remove(): Promise<void> }>;
  /** Lets a host execute workers. */
  start(host: Legate): Promise<void>;
}

const embedded: Backend = {
  name: "sqlite",
  async newStore() {
    const folder = mkdtempSync(join(tmpdir(), "legate-store-"));
    return {
      store: () => join(folder, "legate.db"),
      remove: async () => rmSync(folder, { recursive: true, force: true }),
    };
  },
  async start() {},
};

export const newSchemaName = () => `test_${randomUUID().replaceAll("-", "")}`;

/** One statement on a connection of its own. */
export async function querySql(url: string, sql: string, values?: unknown[]) {
  const { Client } = await import("pg");
  const client = new Client(url);
  await client.connect();
  return client
    .query(sql, values)
    .then(({ rows }) => rows)
    .finally(() => client.end());
}

const emptying = (schema: string) => `DO $$ DECLARE name text; BEGIN
  FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = '${schema}' AND tablename NOT IN ('migration', 'legate_format')
  LOOP EXECUTE format('DELETE FROM ${schema}.%I', name); END LOOP; END $$`;

function fleetOn(url: string): Backend {
  // Making a schema costs more than most tests, so a file's tests pass theirs on.
  const emptied: string[] = [];
  afterAll(async () => {
    for (const schema of emptied) await querySql(url, `DROP SCHEMA IF EXISTS ${schema} CASCADE`);
  });
  return {
    name: "postgres",
    async newStore(maxConcurrent) {
      const schema = emptied.pop() ?? newSchemaName();
      return {
        store: () => postgres({ url, schema, maxConcurrent }),
        async remove() {
          await querySql(url, emptying(schema));
          emptied.push(schema);
        },
      };
    },
    start: (host) => host.work(),
  };
}

const url = inject("postgresUrl");

export const backend = url ? fleetOn(url) : embedded;
