import { LegateError, messageOf } from "../core/errors.ts";
import type { Notice, OperationOf, Store, StoreClient } from "../core/store.ts";
import { readOn } from "./conversation.ts";
import { Database } from "./database.ts";
import { type Link, PostgresFleet } from "./fleet.ts";
import { loadPeers } from "./peers.ts";
import { Presence } from "./presence.ts";
import { JobQueue } from "./queue.ts";
import { prepareSchema } from "./schema.ts";
import type { Settings } from "./settings.ts";
import { Upkeep } from "./upkeep.ts";
import { Writer } from "./writer.ts";

interface Opened extends Link {
  writer: Writer;
}

/** One node's end of a PostgreSQL store. */
export class PostgresStore implements Store {
  readonly fleet: PostgresFleet;
  readonly #settings: Settings;
  readonly #client: StoreClient;
  #opening: Promise<Opened> | undefined;
  #closed = false;

  constructor(settings: Settings, client: StoreClient) {
    this.#settings = settings;
    this.fleet = new PostgresFleet(settings, client, this, () => this.#use(async (opened) => opened));
    const notice = (heard: Notice): void => {
      this.fleet.hear(heard);
      client.listener.notice(heard);
    };
    const gap = (): void => {
      this.fleet.catchUp();
      client.listener.gap();
    };
    this.#client = { ...client, listener: { notice, gap } };
  }

  read<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    return this.#use(({ database }) => readOn(database, this.#client.node, () => operation(...args)));
  }

  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    return this.#use(({ writer }) => writer.write(() => operation(...args)));
  }

  async close(): Promise<void> {
    await this.fleet.close();
    this.#closed = true;
    const opened = await this.#opening?.catch(() => undefined);
    await opened?.presence.close();
    await opened?.database.close();
  }

  async #use<Result>(work: (opened: Opened) => Promise<Result>): Promise<Result> {
    if (this.#closed) throw new LegateError("disposed", "This host has been disposed. Make a new one.");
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
    const presence = new Presence(database, settings, {
      ...this.#client,
      standing: () => ({ ...this.fleet.standing, oldestReceipt: writer.oldestReceipt }),
      onJob: (name) => name === queue.name && this.fleet.fetch(),
    });
    const opened = { database, writer, queue, presence, upkeep: new Upkeep(database, queue, this.#client) };
    try {
      await prepareSchema(database, peers, settings);
      await presence.beat();
      await this.fleet.start(opened);
      return opened;
    } catch (error) {
      await presence.close();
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
