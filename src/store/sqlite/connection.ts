import { requireInstalled, runtimeRequire } from "../../core/installed.ts";
import type { SqlValue } from "../../core/store.ts";

interface DriverStatement {
  setReturnArrays(enabled: boolean): void;
  columns(): { name: string }[];
  all(...params: SqlValue[]): unknown[];
  run(...params: SqlValue[]): { changes: number | bigint };
}

/** The part of `node:sqlite` that we use. */
export interface Connection {
  exec(sql: string): void;
  prepare(sql: string): DriverStatement;
  close(): void;
}

/** A prepared statement. The driver would make each row a dictionary, which costs more than most of our queries. */
export class Statement {
  readonly #prepared: DriverStatement;
  readonly #columns: string[];

  constructor(connection: Connection, sql: string) {
    this.#prepared = connection.prepare(sql);
    this.#prepared.setReturnArrays(true);
    this.#columns = this.#prepared.columns().map(({ name }) => name);
  }

  /** Gives the number of rows changed. */
  run(params: SqlValue[] = []): number {
    return this.#prepared.run(...params).changes as number;
  }

  all(params: SqlValue[]): unknown[] {
    return (this.#prepared.all(...params) as SqlValue[][]).map(this.#toRow);
  }

  readonly #toRow = (values: SqlValue[]): object => {
    const row: Record<string, unknown> = {};
    for (let index = 0; index < values.length; index++) row[this.#columns[index] as string] = values[index];
    return row;
  };
}

type Driver = { DatabaseSync: new (path: string, options: object) => Connection };

export const busyTimeoutMs = 15_000;

/** Before Node 24, Node's own SQLite is missing or warns that it is experimental. An addon has the same API. */
const addon = Number.parseInt(process.versions.node, 10) < 24 ? "@photostructure/sqlite" : undefined;

function loadDriver(): Driver {
  return addon
    ? requireInstalled(addon, [addon, "node-gyp-build"])
    : (process.getBuiltinModule("node:sqlite") as Driver);
}

/** What another thread can require. */
export function driverPath(): string {
  return addon ? runtimeRequire().resolve(addon) : "node:sqlite";
}

export function connect(path: string, options: { readOnly?: boolean } = {}): Connection {
  return new (loadDriver().DatabaseSync)(path, options);
}

export function isBusy(error: unknown): boolean {
  return error instanceof Error && /database is locked/.test(error.message);
}
