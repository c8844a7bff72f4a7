import { existsSync } from "node:fs";
import { Legate, type LegateOptions, type Operator } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { StoreFlags } from "../flags.ts";
import { shellWord } from "../terminal/text.ts";
import { loadConfig } from "./config.ts";

const defaultStore = ".legate/legate.db";

export function isPostgres(store: string | undefined): boolean {
  return /^postgres(?:ql)?:\/\//i.test(store ?? "");
}

export async function storeOption(store = defaultStore, maxConcurrent?: number): Promise<LegateOptions["store"]> {
  if (isPostgres(store)) return (await import("../../postgres/index.ts")).postgres({ url: store, maxConcurrent });
  if (store.includes("://")) throw new UsageError("--store takes the path of a file, or a postgres:// URL.");
  return store;
}

/** A host to read and steer a store through. A file that is not there reads as empty, unless it is to be created. */
export async function openStore({ store = defaultStore, config }: StoreFlags, create = false): Promise<Legate> {
  if (config) return loadConfig(config);
  const option = await storeOption(store);
  return new Legate({ store: !create && typeof option === "string" && !existsSync(option) ? ":memory:" : option });
}

export async function withOperator<Result>(
  flags: StoreFlags,
  use: (operator: Operator) => Promise<Result>,
): Promise<Result> {
  const host = await openStore(flags);
  try {
    return await use(host.operator);
  } finally {
    await host.dispose();
  }
}

/** Makes a host on PostgreSQL execute workers. The command itself decides what a signal does. */
export function work(host: Legate): Promise<void> {
  return host.work({ drainOnSigterm: false });
}

/** The store as a message names it. A URL may hold a password. */
export function storeName({ store = defaultStore, config }: StoreFlags): string {
  if (config) return `the store of ${shellWord(config)}`;
  return isPostgres(store) ? "that database" : shellWord(store);
}

/** Another command on the same store, to paste into a shell. */
export function commandLine(words: string, { store, config }: StoreFlags): string {
  if (config) return `legate ${words} --config ${shellWord(config)}`;
  return store
    ? `legate ${words} --store ${isPostgres(store) ? "<the same URL>" : shellWord(store)}`
    : `legate ${words}`;
}
