import { disposedError, LegateError, messageOf } from "../core/errors.ts";
import type { Notice, OperationOf, Store, StoreClient } from "../core/store.ts";
import { Database } from "./driver/database.ts";
import { Heartbeat } from "./driver/heartbeat.ts";
import { Pipeline } from "./driver/pipeline.ts";
import { Writer } from "./driver/writer.ts";
import { JobQueue, jobsChannel } from "./fleet/bullmq.ts";
import { type FleetParts, PostgresFleet } from "./fleet/fleet.ts";
import { loadPeers } from "./peers.ts";
import { prepareSchema } from "./schema.ts";
import type { Settings } from "./settings.ts";

type Opened = FleetParts & { writer: Writer };

/** One node's end of a PostgreSQL store. */
export class PostgresStore implements Store {
  readonly fleet: PostgresFleet;
  readonly #settings: Settings;
  readonly #client: StoreClient;
  #opening: Promise<Opened> | undefined;
  #closed = false;

  constructor(settings: Settings, client: StoreClient) {
    this.#settings = settings;
    this.fleet = new PostgresFleet(settings, client, this, () => this.#use(async () => {}));
    const notice = (heard: Notice): void => {
      this.fleet.started?.tickets.hear(heard);
      client.listener.notice(heard);
    };
    const gap = (): void => {
      this.fleet.catchUp();
      client.listener.gap();
    };
    this.#client = { ...client, listener: { notice, gap } };
  }

  /** Outside any transaction, so each statement sees the latest. */
  read<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    return this.#use(({ database }) =>
      database.retrying(() =>
        database.withClient((client) => new Pipeline(database, client, this.#client.node).run(operation(...args))),
      ),
    );
  }

  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    return this.#use(({ writer }) => writer.write(operation, args));
  }

  async close(): Promise<void> {
    await this.fleet.close();
    this.#closed = true;
    const opened = await this.#opening?.catch(() => undefined);
    await opened?.heartbeat.close();
    await opened?.database.close();
  }

  async #use<Result>(work: (opened: Opened) => Promise<Result>): Promise<Result> {
    if (this.#closed) throw disposedError();
    this.#opening ??= this.#open().catch((error) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening.then(work).catch((error) => {
      throw this.#explain(error);
    });
  }

  /** Tries once: a server that was never reached is more likely a wrong address than an outage. */
  async #open(): Promise<Opened> {
    const settings = this.#settings;
    const peers = await loadPeers();
    const database = new Database(peers.pg, settings);
    const writer = new Writer(database, this.#client, settings.schema);
    const queue = new JobQueue(peers.bullmq, database, settings, this.#client.host);
    const heartbeat = new Heartbeat(database, settings, {
      ...this.#client,
      report: () => ({ ...this.fleet.report, oldestReceipt: writer.oldestReceipt }),
      subscription: {
        channel: jobsChannel,
        onPayload: (name) => name === queue.name && this.fleet.started?.tickets.fetcher.fetch(),
      },
    });
    const opened = { database, writer, queue, heartbeat };
    try {
      await prepareSchema(database, peers, settings);
      await heartbeat.beat();
      await this.fleet.start(opened);
      return opened;
    } catch (error) {
      await heartbeat.close();
      await database.close();
      throw error;
    }
  }

  #explain(error: unknown): LegateError {
    if (LegateError.is(error)) return error;
    return new LegateError(
      "store-error",
      `The store ${this.#settings.where} cannot be used (${messageOf(error)}). Check that the server is running, ` +
        `and that the URL names a database in which its user may create and write the schema "${this.#settings.schema}".`,
      { cause: error },
    );
  }
}
