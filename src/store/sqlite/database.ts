import { existsSync } from "node:fs";
import { LegateError } from "../../core/errors.ts";
import type { Instruction, Notice, Operation } from "../../core/store.ts";
import { formatVersion, migrate, migrationsWith } from "../migrations.ts";
import { all } from "../sql.ts";
import { busyTimeoutMs, type Connection, connect, isBusy, Statement } from "./connection.ts";
import { createFile, keepPrivate } from "./files.ts";
import { isLocked, livingNodes, Presence, rewriteLockOf } from "./presence.ts";

export const inMemory = ":memory:";

const migrations = migrationsWith({
  1: ["CREATE TABLE notices (seq INTEGER PRIMARY KEY, node TEXT NOT NULL, body TEXT NOT NULL)"],
  // With no statistics, SQLite takes a host to have ten workers, and goes through all of them in place of an index.
  2: [
    "ANALYZE sqlite_schema",
    "INSERT INTO sqlite_stat1 VALUES ('workers', 'workers', '1000000 1000000 1')",
    "ANALYZE sqlite_schema",
  ],
});

/** Once the store is open, SQLite waits only this long for a lock, so that we can look who holds it. */
const briefWaitMs = 5;

/** No transaction can begin for now, and maybe not for minutes. */
export class BeingRewritten extends Error {}

/** An open store, which answers operations synchronously. */
export class Database {
  /** The notices of the transaction in progress. */
  notices: Notice[] = [];
  #connection: Connection;
  readonly #statements = new Map<string, Statement>();
  readonly #node: string;
  readonly #file: string | undefined;
  readonly #presence: Presence | undefined;
  #wasRefused = false;

  constructor(path: string, node: string) {
    this.#node = node;
    const file = path === inMemory ? undefined : createFile(path);
    this.#file = file;
    // Closing a connection that may write would fold a log that is left over into a file that may not be ours.
    const readOnly = file !== undefined && existsSync(`${file}-wal`);
    this.#connection = connect(path, { readOnly });
    try {
      this.#connection.exec(`PRAGMA busy_timeout = ${busyTimeoutMs}`);
      const isNew = this.run(isBlank(path));
      if (isNew && file) keepPrivate(file);
      if (readOnly) {
        const inspector = this.#connection;
        this.#connection = connect(path);
        this.#statements.clear();
        inspector.close();
        this.#connection.exec(`PRAGMA busy_timeout = ${busyTimeoutMs}`);
      }
      // With the default of 4 KB, a usual tool result would take a page to itself and leave half of it empty.
      this.#connection.exec("PRAGMA page_size = 8192");
      // The switch ignores the busy timeout when two processes create one store together.
      const logAhead = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216";
      whileBusy(() => this.#connection.exec(logAhead));
      const isInUse = file !== undefined && livingNodes(file).length > 0;
      // Opening a store of today's format writes nothing, and so waits for no writer.
      if (isNew || this.run(formatVersion(path)) < migrations.length)
        this.transaction(() => this.run(migrate({ key: "TEXT", compact: "WITHOUT ROWID" }, path, migrations, isInUse)));
      this.#connection.exec(`PRAGMA busy_timeout = ${briefWaitMs}`);
      if (file) this.#presence = new Presence(file, node);
    } catch (error) {
      this.#connection.close();
      throw error;
    }
  }

  /** Outside a transaction. It has to wait only while the log is recovered after a crash. */
  read<Result>(start: () => Operation<Result>): Result {
    return whileBusy(() => this.run(start()));
  }

  run<Result>(operation: Operation<Result>): Result {
    let step = operation.next();
    while (!step.done) step = operation.next(this.#answer(step.value));
    return step.value;
  }

  transaction<Result>(work: () => Result): Result {
    this.notices = [];
    whileBusy(this.#begin);
    try {
      const result = work();
      this.#statement("COMMIT").run();
      return result;
    } catch (error) {
      this.#rollBack();
      throw error;
    }
  }

  close(): void {
    try {
      // Before Node 24, SQLite's own last checkpoint waits until our statements have been garbage-collected.
      // With no timeout, it moves what it can and leaves the log to whoever is using it.
      this.#connection.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // On a full disk, the log keeps what could not be moved.
    }
    this.#connection.close();
    this.#presence?.close();
  }

  /** Looks for a rewrite only after a refusal, and then stays out until that has emptied the log too. */
  readonly #begin = (): void => {
    if (this.#wasRefused && this.#file && isLocked(rewriteLockOf(this.#file))) throw new BeingRewritten();
    this.#wasRefused = true;
    this.#statement("BEGIN IMMEDIATE").run();
    this.#wasRefused = false;
  };

  #answer(instruction: Instruction): unknown {
    switch (instruction.kind) {
      case "query":
        return this.#statement(instruction.sql).all(instruction.params);
      case "change":
      case "execute":
        return this.#statement(instruction.sql).run(instruction.params);
      case "notify":
        return this.notices.push(instruction.notice);
      case "probe":
        return instruction.node === this.#node || !!this.#presence?.isAlive(instruction.node);
      case "lock":
      case "lock-all":
        // A transaction has the whole database to itself.
        return undefined;
    }
  }

  #statement(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = new Statement(this.#connection, sql.replace(/ FOR UPDATE$/, ""));
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #rollBack(): void {
    // A statement that failed may report its failure once more when it is next used.
    this.#statements.clear();
    try {
      this.#connection.exec("ROLLBACK");
    } catch {
      // After a full disk or an I/O error, SQLite has already rolled back.
    }
  }
}

/** Repeats `attempt` while another connection has the lock that it needs. */
function whileBusy<Result>(attempt: () => Result): Result {
  for (let deadline: number | undefined; ; ) {
    try {
      return attempt();
    } catch (error) {
      deadline ??= Date.now() + busyTimeoutMs;
      if (!isBusy(error) || Date.now() > deadline) throw error;
    }
  }
}

/** Refuses what is neither blank nor a store that we can read. It only reads, so that such a file stays as it was. */
function* isBlank(path: string): Operation<boolean> {
  const tables = yield* all<{ name: string }>("SELECT name FROM sqlite_master");
  if (tables.some((table) => table.name === "legate_format")) yield* formatVersion(path);
  else if (tables.length > 0) {
    throw new LegateError(
      "store-error",
      `${path} is another program's database. Name another file as the store. Nothing was changed.`,
    );
  }
  return tables.length === 0;
}
