import { poolSizes } from "../core/dispatcher.ts";
import type { Operation, StoreClient } from "../core/store.ts";
import { type Census, findUnattended, forgetTheDead, takeCensus } from "./census.ts";
import { readOn } from "./conversation.ts";
import type { Database } from "./database.ts";
import type { JobQueue } from "./queue.ts";

const freshCensusMs = 100;
const forgettingMs = 3_600_000;

/** What every node does for the fleet as a whole. Any number of nodes may do it at once. */
export class Upkeep {
  census: Census = { capacity: null, bound: null, workingNodes: 0, inUse: 0, queued: 0 };
  readonly #database: Database;
  readonly #queue: JobQueue;
  readonly #client: StoreClient;
  #countedAt = 0;
  #forgotAt = 0;

  constructor(database: Database, queue: JobQueue, client: StoreClient) {
    this.#database = database;
    this.#queue = queue;
    this.#client = client;
  }

  get isStale(): boolean {
    return Date.now() - this.#countedAt > freshCensusMs;
  }

  /** Also holds the queue to the bound that the living nodes ask for. */
  async count(): Promise<void> {
    const census = await this.#run(() => takeCensus(this.#client.host, this.#client.node, this.#queue.name));
    this.census = census;
    this.#countedAt = Date.now();
    const bound = census.capacity ?? poolSizes.initial;
    if (bound === census.bound) return;
    await this.#queue.setBound(bound);
    await this.#queue.wakeWorkers();
  }

  async sweep(): Promise<void> {
    const { host, executor } = this.#client;
    executor.attend(await this.#run(() => findUnattended(host, this.#queue.name)));
    if (Date.now() - this.#forgotAt < forgettingMs) return;
    this.#forgotAt = Date.now();
    await this.#run(forgetTheDead);
  }

  #run<Result>(start: () => Operation<Result>): Promise<Result> {
    return readOn(this.#database, this.#client.node, start);
  }
}
