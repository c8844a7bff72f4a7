import type { Client, QueryResult, QueryResultRow } from "pg";
import type { Instruction, Notice, Operation } from "../../core/store.ts";
import { fleetQueue } from "../../store/queries.ts";
import type { Database } from "./database.ts";
import { isLiving } from "./heartbeat.ts";

const numbered = new Map<string, string>();

function withNumberedPlaceholders(sql: string): string {
  let text = numbered.get(sql);
  if (text === undefined) {
    let count = 0;
    text = sql.replaceAll("?", () => `$${++count}`);
    numbered.set(sql, text);
  }
  return text;
}

function lockEach(keys: string): string {
  return `SELECT pg_advisory_xact_lock(hashtextextended(current_setting('search_path') || key, 0))
    FROM (${keys}) AS keys ORDER BY key`;
}

/** Answers operations on one connection. Only a statement whose answer is needed costs a round trip. */
export class Pipeline {
  readonly notices: Notice[] = [];
  readonly #database: Database;
  readonly #client: Client;
  readonly #node: string;
  readonly #locked = new Set<string>();
  #failure: unknown;

  constructor(database: Database, client: Client, node: string) {
    this.#database = database;
    this.#client = client;
    this.#node = node;
  }

  async run<Result>(operation: Operation<Result>): Promise<Result> {
    let step = operation.next();
    while (!step.done) {
      const answer = this.#answer(step.value);
      step = operation.next(answer instanceof Promise ? await answer : answer);
    }
    return step.value;
  }

  /** Runs them all at once. It fails only when all have stopped, so that none sends anything after a rollback. */
  async interleave(operations: Operation<unknown>[]): Promise<unknown[]> {
    const running = operations.map((operation) => this.run(operation));
    await Promise.allSettled(running);
    return Promise.all(running);
  }

  /** Its failure is thrown by the next `query`. */
  send(text: string, values?: unknown[]): void {
    this.#database.send(this.#client, text, values).catch((error) => {
      this.#failure ??= error;
    });
  }

  async query<Row extends QueryResultRow>(text: string, values?: unknown[]): Promise<QueryResult<Row>> {
    const result = await this.#database.send<Row>(this.#client, text, values).catch((error) => {
      throw this.#failure ?? error;
    });
    if (this.#failure) throw this.#failure;
    return result;
  }

  #answer(instruction: Instruction): unknown {
    switch (instruction.kind) {
      case "query":
        return this.query(withNumberedPlaceholders(instruction.sql), instruction.params).then(({ rows }) => rows);
      case "change":
        return this.query(withNumberedPlaceholders(instruction.sql), instruction.params).then(
          ({ rowCount }) => rowCount,
        );
      case "execute":
        return this.send(withNumberedPlaceholders(instruction.sql), instruction.params);
      case "lock":
        return this.#lock(instruction.key);
      case "lock-all":
        return this.send(lockEach(withNumberedPlaceholders(instruction.sql)), instruction.params);
      case "notify":
        return this.notices.push(instruction.notice);
      case "probe":
        return instruction.node === this.#node || instruction.node === fleetQueue || this.#probe(instruction.node);
    }
  }

  #lock(key: string): void {
    if (this.#locked.has(key)) return;
    this.#locked.add(key);
    this.send(lockEach("SELECT $1::text AS key"), [key]);
  }

  async #probe(node: string): Promise<boolean> {
    return (await this.query(`SELECT 1 FROM nodes WHERE id = $1 AND ${isLiving}`, [node])).rows.length > 0;
  }
}
