import type { Socket } from "node:net";
import type { Client } from "pg";
import type { StoreClient } from "../../core/store.ts";
import type { Settings } from "../settings.ts";
import type { Database } from "./database.ts";
import { payloadReader } from "./notices.ts";

/** Tests a row of `nodes`, on the server's clock. A server that restarts gives every node a lease to come back in. */
export const isLiving = "GREATEST(seen_at, pg_postmaster_start_time()) + lease > clock_timestamp()";

const reconnectMs = 100;

export interface NodeReport {
  capacity: number | undefined;
  working: boolean;
  oldestReceipt: number;
}

export interface HeartbeatOptions extends StoreClient {
  report(): NodeReport;
  /** One more channel to listen on, besides the store's own. */
  subscription: { channel: string; onPayload(payload: string): void };
}

/** A node's heartbeat, on the connection that it listens on: a node that counts as alive also hears. */
export class Heartbeat {
  readonly #database: Database;
  readonly #settings: Settings;
  readonly #options: HeartbeatOptions;
  #client: Client | undefined;
  #latest: Promise<unknown> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #beatAt = 0;
  #closed = false;

  constructor(database: Database, settings: Settings, options: HeartbeatOptions) {
    this.#database = database;
    this.#settings = settings;
    this.#options = options;
  }

  /** Reports on this node now, and again at every beat. */
  beat(): Promise<void> {
    const beat = this.#latest.then(() => (this.#closed ? undefined : this.#beat()));
    this.#latest = beat.then(
      () => this.#beatIn(this.#settings.beatMs),
      () => this.#beatIn(reconnectMs),
    );
    return beat;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#latest;
    const client = this.#client;
    if (!client) return;
    socketOf(client).ref();
    // If this fails, the lease runs out instead.
    await client
      .query("WITH forgotten AS (DELETE FROM receipts WHERE node = $1) DELETE FROM nodes WHERE id = $1", [
        this.#options.node,
      ])
      .catch(() => {});
    await client.end();
  }

  #beatIn(ms: number): void {
    clearTimeout(this.#timer);
    if (!this.#closed) this.#timer = setTimeout(() => this.beat().catch(() => {}), ms).unref();
  }

  async #beat(): Promise<void> {
    const { node, host, listener, report } = this.#options;
    const { leaseMs } = this.#settings;
    const wasDisconnected = !this.#client;
    const client = this.#client ?? (await this.#listen());
    // A receipt that says "not applied" stays, since it is what keeps a delayed commit out.
    const { capacity, working, oldestReceipt } = report();
    socketOf(client).ref();
    try {
      await client.query(
        `WITH forgotten AS (DELETE FROM receipts WHERE node = $1 AND serial < $6 AND applied)
         INSERT INTO nodes (id, host, seen_at, lease, capacity, working) VALUES ($1, $2, now(), $3, $4, $5)
         ON CONFLICT (id) DO UPDATE SET seen_at = now(), capacity = $4, working = $5`,
        [node, host, `${leaseMs} ms`, capacity, working, oldestReceipt],
      );
    } catch (error) {
      socketOf(client).destroy();
      this.#client = undefined;
      this.#database.dropConnections();
      throw error;
    }
    socketOf(client).unref();
    const previous = this.#beatAt;
    this.#beatAt = Date.now();
    // After a lapse, runs may have been taken from this node, of which nobody tells it.
    if (previous > 0 && (wasDisconnected || this.#beatAt - previous > leaseMs)) listener.gap();
  }

  async #listen(): Promise<Client> {
    const { node, listener, subscription } = this.#options;
    const client = await this.#database.connectUnpooled();
    const read = payloadReader(node, listener.notice);
    client.on("notification", ({ channel, payload = "" }) =>
      (channel === subscription.channel ? subscription.onPayload : read)(payload),
    );
    client.on("end", () => {
      if (this.#client !== client) return;
      this.#client = undefined;
      this.#beatIn(0);
    });
    this.#client = client;
    await client.query(`LISTEN "${this.#settings.schema}"; LISTEN ${subscription.channel}`);
    return client;
  }
}

function socketOf(client: Client): Socket {
  return client.connection.stream as Socket;
}
