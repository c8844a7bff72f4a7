import { createRequire } from "node:module";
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

export function connect(path: string, options: { readOnly?: boolean } = {}): Connection {
  const builtIn = Number.parseInt(process.versions.node, 10) >= 24;
  const { DatabaseSync } = createRequire(import.meta.url)(builtIn ? "node:sqlite" : "@photostructure/sqlite");
  return new DatabaseSync(path, options);
}

export function isBusy(error: unknown): boolean {
  return error instanceof Error && /database is locked/.test(error.message);
}
