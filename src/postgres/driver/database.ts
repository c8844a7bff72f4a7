import { setTimeout as delay } from "node:timers/promises";
import type { Client, ClientConfig, Pool, PoolClient, QueryResult, QueryResultRow } from "pg";
import { disposedError } from "../../core/errors.ts";
import type { Peers } from "../peers.ts";
import type { Settings } from "../settings.ts";

/** How long a server that has gone away is waited for. */
const outagePatienceMs = 120_000;
const closingPatienceMs = 3000;

/** A broken connection, a server that is stopping, starting, full or demoted, or a transaction that idled too long. */
const outageStates = /^(08|57P0[1235]|53300|25006|25P03)/;
/** A deadlock, or a failure to serialize. */
const conflictStates = /^40(001|P01)$/;

/** What pg reports of a broken connection has no code to tell it by, so it is marked where it is caught. */
class ConnectionLost extends Error {}

export const isOutage = (error: unknown): boolean => error instanceof ConnectionLost;
export const isConflict = (error: unknown): boolean => conflictStates.test((error as { code?: string }).code ?? "");

export type Statement = [text: string, values?: unknown[]];

/** One node's connections to the server. Statements are prepared once, and pipelined. */
export class Database {
  readonly #pg: Peers["pg"];
  readonly #settings: Settings;
  readonly #config: ClientConfig;
  readonly #pool: Pool;
  readonly #clients = new Set<Client>();
  readonly #names = new Map<string, string>();
  #patienceMs = outagePatienceMs;
  #downSince: number | undefined;
  #closed = false;

  constructor(pg: Peers["pg"], settings: Settings) {
    this.#pg = pg;
    this.#settings = settings;
    const types = new pg.TypeOverrides();
    for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);
    this.#config = {
      connectionString: settings.url,
      fallback_application_name: "legate",
      connectionTimeoutMillis: 10_000,
      keepAlive: true,
      pipeline: true,
      types,
    };
    const [config, clients] = [this.#config, this.#clients];
    this.#pool = new pg.Pool({
      max: settings.poolSize,
      allowExitOnIdle: true,
      idleTimeoutMillis: 60_000,
      // Given to the pool, the timeout for connecting would also limit the wait for a free connection.
      Client: class extends pg.Client {
        constructor() {
          super(config);
          clients.add(this);
          this.on("error", () => {}).on("end", () => clients.delete(this));
        }
      },
      onConnect: (client) => client.query(this.#sessionSetUp),
    });
    // The next statement finds out, and deals with it.
    this.#pool.on("error", () => {});
  }

  /**
   * Every statement has an index, but one prepared while its table was empty would go on scanning it. The timeout
   * keeps a frozen node from holding locks into the takeover of its runs.
   */
  get #sessionSetUp(): string {
    const { schema, leaseMs } = this.#settings;
    return `SET search_path = "${schema}"; SET enable_seqscan = off; SET jit = off;
      SET default_transaction_isolation = 'read committed';
      SET idle_in_transaction_session_timeout = ${Math.ceil(leaseMs / 2)}`;
  }

  /** A connection outside the pool, which is its caller's to end. */
  async connectUnpooled(): Promise<Client> {
    const client = new this.#pg.Client({ ...this.#config, query_timeout: Math.max(this.#settings.leaseMs, 5000) });
    client.on("error", () => {});
    await client.connect();
    await client.query(this.#sessionSetUp);
    return client;
  }

  /** Sends at once. All that is sent in one tick leaves in one packet. */
  send<Row extends QueryResultRow>(client: Client, text: string, values?: unknown[]): Promise<QueryResult<Row>> {
    const { stream } = client.connection;
    if (!stream.writableCorked) {
      stream.cork();
      process.nextTick(() => stream.uncork());
    }
    let name = this.#names.get(text);
    if (!name) {
      name = `s${this.#names.size}`;
      this.#names.set(text, name);
    }
    return client.query<Row>({ name, text, values }).catch(this.#classify);
  }

  async withClient<Result>(work: (client: PoolClient) => Promise<Result>): Promise<Result> {
    if (this.#closed) throw disposedError();
    const client = await this.#pool.connect().catch(this.#classify);
    let broken = false;
    try {
      const result = await work(client);
      this.#downSince = undefined;
      return result;
    } catch (error) {
      broken = isOutage(error);
      throw error;
    } finally {
      client.release(broken);
    }
  }

  /** Tries again through conflicts and outages. `attempt` must be safe to repeat. */
  async retrying<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (isOutage(error)) {
          this.#downSince ??= performance.now();
          if (performance.now() - this.#downSince > this.#patienceMs) throw error;
        } else if (!isConflict(error)) throw error;
        await delay(Math.min(500, 10 * 2 ** failures) * Math.random());
      }
    }
  }

  /** One statement that is safe to repeat. */
  query<Row extends QueryResultRow>(text: string, values?: unknown[]): Promise<QueryResult<Row>> {
    return this.retrying(() => this.withClient((client) => this.send<Row>(client, text, values)));
  }

  /** Statements that are safe to repeat, as one transaction in one round trip. */
  async transact(statements: Statement[]): Promise<QueryResult[]> {
    const whole: Statement[] = [["BEGIN"], ...statements, ["COMMIT"]];
    const results = await this.retrying(() =>
      this.withClient((client) => Promise.all(whole.map((statement) => this.send(client, ...statement)))),
    );
    return results.slice(1, -1);
  }

  /** Drops the pool's connections, idle ones too. A server that vanished without closing them would never answer. */
  dropConnections(): void {
    for (const client of this.#clients) client.connection.stream.destroy();
  }

  /** From now on, an outage is not waited out. */
  stopWaitingForOutages(): void {
    this.#patienceMs = closingPatienceMs;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#pool.end();
  }

  readonly #classify = (error: Error): never => {
    if (error instanceof this.#pg.DatabaseError && !outageStates.test(error.code ?? "")) throw error;
    throw new ConnectionLost(error.message || (error as NodeJS.ErrnoException).code, { cause: error });
  };
}
