import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Legate, StoreProvider } from "legate";

/** The kind of store that the tests under test/behaviour and test/store run on. */
export interface Backend {
  name: "sqlite" | "postgres";
  /** An empty store. Each call of `store` gives the option for one more host on it. */
  newStore(capacity: number): Promise<{ store(): string | StoreProvider; remove(): Promise<void> }>;
  /** Lets a host execute workers. */
  start(host: Legate): Promise<void>;
}

export const backend: Backend = {
  name: "sqlite",
  async newStore() {
    const folder = mkdtempSync(join(tmpdir(), "legate-store-"));
    return {
      store: () => join(folder, "legate.db"),
      remove: async () => rmSync(folder, { recursive: true, force: true }),
    };
  },
  async start() {},
};
