import { statSync } from "node:fs";
import { HTTPException } from "hono/http-exception";
import { Legate, type Operator } from "../index.ts";

function identityOf(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.dev}:${stats.ino}`;
}

/** Follows a store's path. A host goes on reading a file that it has open, even after that file is deleted or replaced. */
export class WatchedStore {
  #operator: Operator;
  #identity: string | undefined;
  /** The host that was opened on a file which took the first one's place. */
  #successor: Legate | undefined;

  constructor(operator: Operator) {
    this.#operator = operator;
    this.#identity = operator.storePath && identityOf(operator.storePath);
  }

  /** The operator of the store that is there now. */
  async operator(): Promise<Operator> {
    const path = this.#operator.storePath;
    if (!path) return this.#operator;
    const identity = identityOf(path);
    if (!identity) throw new HTTPException(503, { message: `The store ${path} has been deleted or moved.` });
    if (identity !== this.#identity) {
      const former = this.#successor;
      this.#identity = identity;
      this.#successor = new Legate({ store: path });
      this.#operator = this.#successor.operator;
      await former?.dispose();
    }
    return this.#operator;
  }

  async close(): Promise<void> {
    await this.#successor?.dispose();
  }
}
