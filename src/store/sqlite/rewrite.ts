import { once } from "node:events";
import { realpathSync } from "node:fs";
import { busyTimeoutMs, driverPath } from "./connection.ts";
import { rewriteLockOf } from "./presence.ts";

// Source text, since a bundle has no file that a thread could be started from.
const program = `
  const { driver, path, lockPath, busyTimeoutMs } = require("node:worker_threads").workerData;
  const [lock, connection] = [lockPath, path].map((file) => new (require(driver).DatabaseSync)(file));
  try {
    lock.exec("PRAGMA busy_timeout = 2000000000; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    connection.exec("PRAGMA busy_timeout = " + busyTimeoutMs + "; VACUUM");
    // SQLite does not wait for another connection's checkpoint, which any commit may now set off.
    for (let since = Date.now(); connection.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get().busy; ) {
      if (Date.now() - since >= busyTimeoutMs) throw new Error("another connection is holding its log");
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  } finally {
    connection.close();
    lock.close();
  }`;

/**
 * Writes the store afresh from its rows, and empties its log, on a thread of its own. `secure_delete` would not do: when
 * SQLite moves rows between pages it leaves copies behind, which no later delete reaches.
 */
export async function rewriteStore(path: string): Promise<void> {
  const { Worker } = process.getBuiltinModule("node:worker_threads");
  const workerData = { driver: driverPath(), path, lockPath: rewriteLockOf(realpathSync(path)), busyTimeoutMs };
  await once(new Worker(program, { eval: true, execArgv: [], workerData }), "exit");
}
