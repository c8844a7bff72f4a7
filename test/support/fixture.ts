import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DelegationPool, Legate, type LegateOptions } from "legate";
import { type ChatServerOptions, type Script, startChatServer } from "legate/testing";
import { expect, onTestFinished } from "vitest";
import { backend } from "./backend.ts";

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "legate-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export interface HostOptions extends LegateOptions {
  /** Registers a host's tools and agents, before it takes any work. */
  equip?(host: Legate): void;
  /** False for a node of a fleet that takes no work. */
  works?: boolean;
}

export interface SetUpOptions extends HostOptions {
  /** The bound on workers, whichever store the tests run on. */
  capacity?: number;
  server?: ChatServerOptions;
}

/** A host on a store of its own, talking to a scripted server. The test fails if that server refuses a history. */
export async function setUp(script?: Script, { capacity = 4, server: serverOptions, ...options }: SetUpOptions = {}) {
  const server = await startChatServer(script, serverOptions);
  const place = await backend.newStore(capacity);
  const pool = new DelegationPool({ capacity, clock: options.clock });
  const hosts: Legate[] = [];

  /** Another host on the same store and server. */
  async function newHost(more: HostOptions = {}) {
    const { equip, works = true, ...given } = { ...options, ...more };
    const host = new Legate({
      ...server.hostOptions,
      store: place.store(),
      pool,
      retry: { baseDelayMs: 2 },
      ...given,
    });
    hosts.push(host);
    equip?.(host);
    if (works) await backend.start(host);
    return host;
  }

  onTestFinished(async () => {
    await Promise.all(hosts.map((host) => host.dispose()));
    await server.close();
    await place.remove();
    expect(server.stats.refused).toEqual([]);
  });
  return { host: await newHost(), server, newHost, address: place.address, dump: place.dump };
}

/** Something to wait on that the test opens, in place of a sleep. */
export function latch<Value = void>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
