import { once } from "node:events";
import { realpathSync } from "node:fs";
import { busyTimeoutMs, driverPath } from "./connection.ts";
import { Presence } from "./presence.ts";

/** A rewrite shows itself under this name as a node does, so the sign goes with its process. */
export const rewriter = "rewriter";

// Source text, since a bundle has no file that a thread could be started from.
const program = `
  const { driver, path, busyTimeoutMs } = require("node:worker_threads").workerData;
  const connection = new (require(driver).DatabaseSync)(path);
  try {
    connection.exec("PRAGMA busy_timeout = " + busyTimeoutMs + "; VACUUM");
    if (connection.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get().busy) throw new Error("a reader is holding its log");
  } finally {
    connection.close();
  }`;

/**
 * Writes the store afresh from its rows, and empties its log, on a thread of its own. `secure_delete` would not do: when
 * SQLite moves rows between pages it leaves copies behind, which no later delete reaches.
 */
export async function rewriteStore(path: string): Promise<void> {
  const { Worker } = process.getBuiltinModule("node:worker_threads");
  const workerData = { driver: driverPath(), path, busyTimeoutMs };
  const presence = new Presence(realpathSync(path), rewriter);
  try {
    await once(new Worker(program, { eval: true, execArgv: [], workerData }), "exit");
  } finally {
    presence.close();
  }
}
