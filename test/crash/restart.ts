import { join } from "node:path";
import { DelegationPool, Legate, type LegateOptions, type ToolDefinition } from "legate";
import { type Script, startChatServer } from "legate/testing";
import { expect, onTestFinished } from "vitest";
import { temporaryFolder } from "../support/fixture.ts";
import { FaultyStore } from "./faulty-store.ts";

/** One store and one scripted server. Each `boot` is a new life of the application that `register` sets up. */
export async function restartable(script: Script, register: (host: Legate) => void = () => {}) {
  const path = join(temporaryFolder(), "legate.db");
  const server = await startChatServer(script);
  const hosts: Legate[] = [];
  onTestFinished(async () => {
    await Promise.all(hosts.map((host) => host.dispose()));
    await server.close();
    expect(server.stats.refused).toEqual([]);
  });

  function boot(options: LegateOptions = {}) {
    const store = new FaultyStore(path);
    const host = new Legate({ ...server.hostOptions, name: "app", store, pool: new DelegationPool(), ...options });
    hosts.push(host);
    register(host);
    /** Cuts the host off from the store, and only then stops what it was doing. */
    async function crash() {
      store.crash();
      await host.dispose();
    }
    return { host, store, crash };
  }

  /** The steps that the server was asked for in the conversation with this task. */
  const stepsOf = (task: string) => server.requests.filter((request) => request.task === task).map(({ step }) => step);
  return { boot, server, path, stepsOf };
}

export function call(name: string, input: object = {}) {
  return { toolCalls: [{ name, input }] };
}

export function tool(execute: ToolDefinition["execute"], more: Partial<ToolDefinition> = {}): ToolDefinition {
  return { description: "A tool.", inputSchema: { type: "object" }, execute, ...more };
}

export function agent(id: string) {
  return { id, description: "An agent.", instructions: "Work." };
}

/** Work that is in flight until its caller goes away. */
export function hang(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
}

/** For the promises of a host that is about to crash. */
export function ignore() {}
