import { requireInstalled } from "../../core/installed.ts";
import type { SqlValue } from "../../core/store.ts";

export interface Statement {
  all(...params: SqlValue[]): unknown[];
  run(...params: SqlValue[]): { changes: number | bigint };
}

/** The part of `node:sqlite` that we use. */
export interface Connection {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

type Driver = { DatabaseSync: new (path: string, options: object) => Connection };

/** Before Node 24, Node's own SQLite is missing or warns that it is experimental. An addon has the same API. */
function loadDriver(): Driver {
  if (Number.parseInt(process.versions.node, 10) >= 24) return process.getBuiltinModule("node:sqlite") as Driver;
  return requireInstalled("@photostructure/sqlite", ["@photostructure/sqlite", "node-gyp-build"]);
}

export function connect(path: string, options: { readOnly?: boolean } = {}): Connection {
  return new (loadDriver().DatabaseSync)(path, options);
}

export function isBusy(error: unknown): boolean {
  return error instanceof Error && /database is locked/.test(error.message);
}
