import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Legate, StoreProvider } from "legate";
import { postgres } from "legate/postgres";
import { afterAll, inject } from "vitest";

interface EmptyStore {
  /** The option for one more host on it. */
  store(): string | StoreProvider;
  /** The same for another process: a path, or the options of `postgres` as JSON. */
  address: string;
  /** All that it holds, as text: the bytes of its files, or every row of its tables. */
  dump(): Promise<string>;
  remove(): Promise<void>;
}

/** The kind of store that the tests under test/behaviour and test/store run on. */
export interface Backend {
  name: "sqlite" | "postgres";
  newStore(capacity: number): Promise<EmptyStore>;
  /** Lets a host execute workers. */
  start(host: Legate): Promise<void>;
}

const printFiles = "for (const path of process.argv.slice(1)) process.stdout.write(fs.readFileSync(path))";

const embedded: Backend = {
  name: "sqlite",
  async newStore() {
    const folder = mkdtempSync(join(tmpdir(), "legate-store-"));
    const address = join(folder, "legate.db");
    const files = () => readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
    return {
      store: () => address,
      address,
      // In another process, since closing a file here would drop the locks that SQLite holds on it.
      dump: async () =>
        execFileSync(process.execPath, ["-e", printFiles, ...files().map(({ name }) => join(folder, name))], {
          encoding: "latin1",
          maxBuffer: 2 ** 28,
        }),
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
        address: JSON.stringify({ url, schema, maxConcurrent }),
        async dump() {
          const rows = `query_to_xml(format('SELECT * FROM %I.%I', schemaname, tablename), false, false, '')`;
          return JSON.stringify(await querySql(url, `SELECT ${rows} FROM pg_tables WHERE schemaname = $1`, [schema]));
        },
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
