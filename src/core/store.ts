import type { Executor, Fleet } from "./dispatcher.ts";

export type SqlValue = string | number | null;

/** A hint that something changed, heard by every node once its transaction commits. Rows remain the truth. */
export type Notice = readonly [topic: string, ...details: SqlValue[]];

/** What an operation asks of its driver. SQL has `?` placeholders, and is otherwise what both databases take. */
export type Instruction =
  /** Answered with the rows. A closing `FOR UPDATE` locks them where writers overlap. */
  | { kind: "query"; sql: string; params: SqlValue[] }
  /** Answered with the number of rows that it changed. */
  | { kind: "change"; sql: string; params: SqlValue[] }
  /** Not answered, so that a driver need not wait for it. */
  | { kind: "execute"; sql: string; params: SqlValue[] }
  /** Keeps out other operations that lock this key, until the transaction ends. */
  | { kind: "lock"; key: string }
  /** Locks each `key` that a query gives, in sorted order, so that two who need the same several cannot deadlock. */
  | { kind: "lock-all"; sql: string; params: SqlValue[] }
  | { kind: "notify"; notice: Notice }
  /** Answered with whether that node still lives. */
  | { kind: "probe"; node: string };

/**
 * One whole act on the store, such as admitting or settling a run. It is a generator so that it is written once:
 * SQLite answers it synchronously inside a group commit, PostgreSQL over the network. A driver may start it afresh
 * after a rollback, so it has no effects of its own.
 */
export type Operation<Result> = Generator<Instruction, Result, unknown>;

export type OperationOf<Args extends unknown[], Result> = (...args: Args) => Operation<Result>;

export interface StoreListener {
  /** Called before the promise of the write that sent the notice settles. */
  notice(notice: Notice): void;
  /** Notices may have been missed: read again. */
  gap(): void;
}

/** One node's connection. It opens on first use, and fails with a `store-error`. */
export interface Store {
  /** The absolute path of an embedded store. */
  readonly path?: string;
  /** Given by a store that shares work between machines. It takes the place of the pool. */
  readonly fleet?: Fleet;
  read<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result>;
  /** Atomic, and durable against a crash of the process once it resolves. */
  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result>;
  /** Removes what is left of deleted rows from an embedded store's files. It takes time in proportion to their size. */
  scrub?(): Promise<void>;
  close(): Promise<void>;
}

export interface StoreClient {
  /** Identifies one host object for as long as it lives. */
  node: string;
  /** The name that hosts share state under. */
  host: string;
  listener: StoreListener;
  executor: Executor;
}

/** What the `store` option takes besides a path. */
export interface StoreProvider {
  /** Does no I/O. */
  connect(client: StoreClient): Store;
}
