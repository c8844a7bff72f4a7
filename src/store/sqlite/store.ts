import { resolve } from "node:path";
import { disposedError, LegateError, messageOf } from "../../core/errors.ts";
import type { Notice, Operation, OperationOf, Store, StoreClient, StoreProvider } from "../../core/store.ts";
import { all, execute, one } from "../sql.ts";
import { BeingRewritten, Database, inMemory } from "./database.ts";
import { rewriteStore } from "./rewrite.ts";

/** How soon a node hears what another process did. */
const pollMs = 25;
const noticesKept = 4096;

interface Write {
  start(): Operation<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export function sqlite(path: string): StoreProvider {
  if (/^[a-z][a-z\d+]+:\/\//i.test(path)) {
    throw new LegateError(
      "invalid-input",
      'store takes a file path, not a URL. For PostgreSQL, pass postgres({ url }) from "legate/postgres".',
    );
  }
  return { connect: (client) => new SqliteStore(path === inMemory ? undefined : resolve(path), client) };
}

/** Commits all the writes of one turn of the event loop together, which is most of why a step is cheap. */
class SqliteStore implements Store {
  readonly path: string | undefined;
  readonly #client: StoreClient;
  #database: Database | undefined;
  #writes: Write[] = [];
  #poller: NodeJS.Timeout | undefined;
  #heard = 0;
  #closed = false;
  #scrubbed: Promise<unknown> = Promise.resolve();
  /** Shared by all who ask before it begins. */
  #nextScrub: Promise<void> | undefined;

  constructor(path: string | undefined, client: StoreClient) {
    this.path = path;
    this.#client = client;
  }

  async read<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    try {
      return this.#open().read(() => operation(...args));
    } catch (error) {
      throw this.#explain(error);
    }
  }

  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#writes.push({ start: () => operation(...args), resolve, reject }) === 1) setImmediate(this.#flush);
    });
  }

  scrub(): Promise<void> {
    this.#nextScrub ??= this.#scrubbed.then(() => this.#scrub());
    this.#scrubbed = this.#nextScrub.catch(() => {});
    return this.#nextScrub;
  }

  async #scrub(): Promise<void> {
    this.#nextScrub = undefined;
    if (!this.path) return;
    await this.write(forgetNotices, this.#client.node);
    await rewriteStore(this.path).catch((error) => Promise.reject(this.#explain(error)));
  }

  async close(): Promise<void> {
    await this.#scrubbed;
    for (this.#flush(); this.#writes.length > 0; ) await new Promise((resolve) => setTimeout(resolve, pollMs));
    this.#closed = true;
    clearInterval(this.#poller);
    this.#database?.close();
    this.#database = undefined;
  }

  readonly #flush = (): void => {
    const writes = this.#writes;
    this.#writes = [];
    const waiting = writes.length > 0 && this.#commit(writes);
    if (!waiting) return;
    this.#writes = waiting.concat(this.#writes);
    setTimeout(this.#flush, pollMs);
  };

  /** Gives those that must wait for a rewrite of the file. In SQLite they would block the event loop, and time out. */
  #commit(writes: Write[]): Write[] | undefined {
    let failing = -1;
    let results: unknown[];
    let database: Database;
    try {
      database = this.#open();
      results = database.transaction(() => {
        const done = writes.map((write, index) => {
          failing = index;
          return database.run(write.start());
        });
        failing = -1;
        if (this.path && database.notices.length > 0) database.run(publish(this.#client.node, database.notices));
        return done;
      });
    } catch (error) {
      if (error instanceof BeingRewritten) return writes;
      // One write's failure is no reason for the others to fail; a failure to begin or commit is.
      for (const write of failing < 0 ? writes : writes.slice(failing, failing + 1)) write.reject(this.#explain(error));
      return failing < 0 ? undefined : this.#commitApart(writes.toSpliced(failing, 1));
    }
    for (const notice of database.notices) this.#client.listener.notice(notice);
    for (const [index, write] of writes.entries()) write.resolve(results[index]);
    return undefined;
  }

  /** One by one, since many more may be about to fail, and each failure would repeat all the writes before it. */
  #commitApart(writes: Write[]): Write[] | undefined {
    for (const [index, write] of writes.entries()) if (this.#commit([write])) return writes.slice(index);
    return undefined;
  }

  #open(): Database {
    if (this.#database) return this.#database;
    if (this.#closed) throw disposedError();
    const database = new Database(this.path ?? inMemory, this.#client.node);
    this.#database = database;
    if (this.path) {
      this.#heard = database.read(() => one<{ seq: number | null }>("SELECT MAX(seq) AS seq FROM notices"))?.seq ?? 0;
      this.#poller = setInterval(() => this.#poll(database), pollMs).unref();
    }
    return database;
  }

  #poll(database: Database): void {
    const { node, listener } = this.#client;
    let rows: { seq: number; body: string | null }[];
    try {
      const sql = "SELECT seq, CASE WHEN node <> ? THEN body END AS body FROM notices WHERE seq > ? ORDER BY seq";
      rows = database.run(all(sql, node, this.#heard));
    } catch {
      // The next poll starts from the same place, and the next write reports what is wrong.
      return;
    }
    for (const { seq, body } of rows) {
      if (seq !== this.#heard + 1) listener.gap();
      this.#heard = seq;
      if (body) for (const notice of JSON.parse(body)) listener.notice(notice);
    }
  }

  #explain(error: unknown): LegateError {
    if (LegateError.is(error)) return error;
    const cause = messageOf(error);
    const mend = /not a database/.test(cause)
      ? "It is not a Legate store, and was left as it is. Name another file."
      : "Check that it is a file that you may write, on a disk with room, or name another store.";
    return new LegateError("store-error", `The store ${this.path ?? inMemory} cannot be used (${cause}). ${mend}`, {
      cause: error,
    });
  }
}

/** Leaves a commit's notices where other processes poll, in a ring of bounded size. */
function* publish(node: string, notices: Notice[]): Operation<void> {
  const row = yield* one<{ seq: number }>(
    "INSERT INTO notices (node, body) VALUES (?, ?) RETURNING seq",
    node,
    JSON.stringify(notices),
  );
  if (row && row.seq % 256 === 0) yield* execute("DELETE FROM notices WHERE seq <= ?", row.seq - noticesKept);
}

/** Notices name sessions. An empty one keeps the count, so that a node which had not heard the others sees a gap. */
function* forgetNotices(node: string): Operation<void> {
  yield* publish(node, []);
  yield* execute("DELETE FROM notices WHERE seq < (SELECT MAX(seq) FROM notices)");
}
