import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Connection, connect, isBusy } from "./connection.ts";

const folderOf = (storePath: string): string => `${storePath}-hosts`;

/** Whoever rewrites the store holds a lock on this file, so rewrites take turns, and a writer can tell why it must wait. */
export const rewriteLockOf = (storePath: string): string => join(folderOf(storePath), "rewrite.lock");

/** Sweeps away the files of the nodes that it finds dead. */
export function livingNodes(storePath: string): string[] {
  const folder = folderOf(storePath);
  const nodes = existsSync(folder) ? readdirSync(folder) : [];
  return nodes.filter((node) => !node.includes(".") && keepIfLocked(join(folder, node)));
}

export function isLocked(path: string): boolean {
  if (!existsSync(path)) return false;
  const probe = connect(path);
  try {
    // A read, so that two probes never take each other for the owner.
    probe.exec("PRAGMA schema_version");
    return false;
  } catch (error) {
    if (isBusy(error)) return true;
    throw error;
  } finally {
    probe.close();
  }
}

function keepIfLocked(path: string): boolean {
  if (isLocked(path)) return true;
  rmSync(path, { force: true });
  return false;
}

/**
 * Tells which nodes live. Each holds a lock on an empty file of its own, which the system frees the instant its
 * process dies. Unlike a process id, that holds across containers and restarts; unlike a heartbeat, it needs no wait
 * and never mistakes a busy or stopped process for a dead one.
 */
export class Presence {
  readonly #folder: string;
  readonly #node: string;
  readonly #held: Connection;

  constructor(storePath: string, node: string) {
    this.#folder = folderOf(storePath);
    this.#node = node;
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    // Locked before it has its name, or a neighbour could sweep it away as dead. Windows cannot rename an open file.
    const path = join(this.#folder, node);
    const draft = process.platform === "win32" ? path : `${path}.new`;
    writeFileSync(draft, "", { mode: 0o600 });
    this.#held = connect(draft);
    this.#held.exec("PRAGMA busy_timeout = 1000; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    if (draft !== path) renameSync(draft, path);
  }

  isAlive(node: string): boolean {
    return node === this.#node || keepIfLocked(join(this.#folder, node));
  }

  close(): void {
    this.#held.close();
    rmSync(join(this.#folder, this.#node), { force: true });
  }
}
