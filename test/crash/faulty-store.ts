import { LegateError } from "../../src/core/errors.ts";
import type { OperationOf, Store, StoreClient, StoreProvider } from "../../src/core/store.ts";
import { underLease } from "../../src/store/leases.ts";
import { sqlite } from "../../src/store/sqlite/store.ts";

/**
 * `crash-before` loses the write, and `crash-after` stores it and never says so. `fail` refuses this write alone.
 * After a crash the host is dead to the store: it can read, write and hear nothing, and others can take its runs.
 */
export type Fault = "crash-before" | "crash-after" | "fail";

/** A real SQLite store for one host, which fails at the write that `faultAt` picks by its operation and arguments. */
export class FaultyStore implements StoreProvider {
  faultAt: (operation: unknown, args: unknown[]) => Fault | undefined = () => undefined;
  crashed = false;
  /** How many operations it has been given. */
  operations = 0;
  readonly #path: string;
  #inner: Store | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  connect(client: StoreClient): Store {
    const listener: StoreClient["listener"] = {
      notice: (notice) => this.crashed || client.listener.notice(notice),
      gap: () => client.listener.gap(),
    };
    const inner = sqlite(this.#path).connect({ ...client, listener });
    this.#inner = inner;
    return {
      path: inner.path,
      read: (operation, ...args) => this.#unlessCrashed(() => inner.read(operation, ...args)),
      write: (operation, ...args) => this.#unlessCrashed(() => this.#write(inner, operation, args)),
      close: () => inner.close(),
    };
  }

  crash(): void {
    this.crashed = true;
    void this.#inner?.close();
  }

  async #write<Args extends unknown[], Result>(inner: Store, operation: OperationOf<Args, Result>, args: Args) {
    const [, act, given] = (operation as unknown) === underLease ? args : [undefined, operation, args];
    const fault = this.faultAt(act, given as unknown[]);
    if (fault === "crash-before") this.crash();
    if (fault === "fail" || this.crashed) throw injectedError();
    const written = inner.write(operation, ...args);
    if (fault === "crash-after") this.crash();
    return written;
  }

  async #unlessCrashed<Result>(work: () => Promise<Result>): Promise<Result> {
    this.operations++;
    const result = this.crashed ? undefined : await work();
    if (this.crashed) throw injectedError();
    return result as Result;
  }
}

function injectedError() {
  return new LegateError("store-error", "The test has made the store fail.");
}
