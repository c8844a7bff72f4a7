import { setMaxListeners } from "node:events";
import type { Clock } from "../../core/clock.ts";
import type { Dispatcher, Fleet } from "../../core/dispatcher.ts";
import { disposedError, LegateError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { Store, StoreClient, StoreProvider } from "../../core/store.ts";
import { TaskGroup } from "../../core/task-group.ts";
import type { Tracing, TracingSource } from "../../core/tracing.ts";
import { namelessMark } from "../../store/retention.ts";
import { EventRelay } from "./event-relay.ts";
import type { Listeners } from "./listeners.ts";
import type { Waits } from "./waits.ts";

export interface NodeOptions extends Pick<StoreClient, "listener" | "executor"> {
  name: string | undefined;
  store: StoreProvider;
  pool: Dispatcher;
  clock: Clock;
  telemetry: TracingSource;
  listeners: Listeners;
  waits: Waits;
}

/** One host object in one process: who it is to the store, and what every part of it needs. It knows of no run. */
export class HostNode {
  readonly id: string = newId();
  /** The name that its state is stored under. */
  readonly host: string;
  readonly named: boolean;
  readonly clock: Clock;
  readonly store: Store;
  readonly fleet: Fleet | undefined;
  readonly dispatcher: Dispatcher;
  readonly listeners: Listeners;
  readonly waits: Waits;
  readonly relay: EventRelay;
  readonly tasks: TaskGroup = new TaskGroup((message) => this.listeners.warn(message));
  /** Aborts when the host is disposed. */
  readonly lifetime: AbortController = new AbortController();
  readonly #telemetry: TracingSource;
  readonly #storeErrors = new WeakSet<object>();
  #closing = false;

  constructor({ name, store, pool, clock, telemetry, listeners, waits, listener, executor }: NodeOptions) {
    this.host = name ?? `${namelessMark}${this.id}`;
    this.named = name !== undefined;
    this.clock = clock;
    this.listeners = listeners;
    this.waits = waits;
    this.#telemetry = telemetry;
    this.store = store.connect({ node: this.id, host: this.host, listener, executor });
    this.fleet = this.store.fleet;
    this.dispatcher = this.fleet ?? pool;
    this.relay = new EventRelay(this.id, this.store);
    setMaxListeners(0, this.lifetime.signal);
  }

  get tracing(): Tracing | undefined {
    return this.#telemetry.current(this.dispatcher);
  }

  /** Whether it has stopped taking work. */
  get closing(): boolean {
    return this.#closing;
  }

  stopAdmitting(): void {
    this.#closing = true;
  }

  assertOpen(): void {
    if (this.#closing) throw disposedError();
  }

  /** Follows a call of one of the host's methods to its end. */
  async serve<Result>(call: Promise<Result>): Promise<Result> {
    try {
      return await this.tasks.track(call);
    } catch (error) {
      if (LegateError.is(error, "store-error")) this.#storeErrors.add(error);
      throw error;
    }
  }

  /** Whether a method of this host failed so. A tool may also throw what another host's store did. */
  isOwnStoreError(error: unknown): boolean {
    return this.#storeErrors.has(error as object);
  }
}
