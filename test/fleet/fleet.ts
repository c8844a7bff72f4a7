import { fork } from "node:child_process";
import { once } from "node:events";
import type { Legate, LegateEvent } from "legate";
import type { PostgresOptions } from "legate/postgres";
import { type Script, startChatServer } from "legate/testing";
import { expect, inject, onTestFinished } from "vitest";
import { newSchemaName, querySql } from "../support/backend.ts";

export interface NodeOptions {
  work?: boolean;
  /** The agents that it does not register. */
  without?: string[];
}

export interface FleetNode {
  host: Legate & {
    streamed(text: string): Promise<LegateEvent[]>;
    listenForSigterm(): Promise<void>;
    pinned(agent: string, task: string): Promise<unknown>;
  };
  pid: number;
  warnings: string[];
  exited: Promise<unknown[]>;
  signal(name: NodeJS.Signals): void;
}

/** The answer to a call, a tool's mark, or a warning. */
interface Message {
  id?: number;
  result?: unknown;
  error?: string;
  marked?: string;
  warning?: string;
}

export const call = (name: string, input: object) => ({ toolCalls: [{ name, input }] });

export const callEach = (name: string, tasks: string[]) => ({
  toolCalls: tasks.map((task) => ({ name, input: { task } })),
});

export const numbered = (prefix: string, count: number) => Array.from({ length: count }, (_, n) => `${prefix} ${n}`);

/** Real processes on one new schema, all started at once, and a scripted model server. */
export async function startFleet(
  script: Script,
  { nodes: wanted = [{}, {}, {}], ...options }: Partial<PostgresOptions> & { nodes?: NodeOptions[] } = {},
) {
  const server = await startChatServer(script);
  const store = { url: inject("postgresUrl") as string, schema: newSchemaName(), ...options };
  /** Every tool call that ran, on any node. */
  const marks: { note: string; node: FleetNode }[] = [];
  const started: FleetNode[] = [];

  async function startNode(nodeOptions: NodeOptions = {}) {
    const config = JSON.stringify({ hostOptions: server.hostOptions, store, ...nodeOptions });
    const child = fork(new URL("node-process.ts", import.meta.url), [config], {
      execArgv: ["--import", "tsx", "--no-warnings"],
      serialization: "advanced",
    });
    const calls: { resolve(result: unknown): void; reject(error: Error): void }[] = [];
    const answer = () => new Promise((resolve, reject) => calls.push({ resolve, reject }));
    const remote =
      (method: string) =>
      (...args: unknown[]) => {
        child.send({ id: calls.length, method, args });
        return answer();
      };
    const node: FleetNode = {
      host: new Proxy({} as FleetNode["host"], { get: (_, method: string) => remote(method) }),
      pid: child.pid as number,
      warnings: [],
      exited: once(child, "exit"),
      signal: (name) => void child.kill(name),
    };
    child.on("message", ({ id, result, error, marked = "", warning }: Message) => {
      if (warning) node.warnings.push(warning);
      else if (id === undefined) marks.push({ note: marked, node });
      else if (error) calls[id]?.reject(new Error(error));
      else calls[id]?.resolve(result);
    });
    child.on("exit", (code) => calls[0]?.reject(new Error(`A node exited with ${code} as it started.`)));
    started.push(node);
    await answer();
    return node;
  }

  onTestFinished(async () => {
    for (const node of started) node.signal("SIGKILL");
    await Promise.all(started.map((node) => node.exited));
    await server.close();
    await querySql(store.url, `DROP SCHEMA IF EXISTS ${store.schema} CASCADE`);
    expect(server.stats.refused).toEqual([]);
  });
  return {
    nodes: (await Promise.all(wanted.map(startNode))) as [FleetNode, FleetNode, FleetNode],
    startNode,
    server,
    marks,
    sql: (text: string) => querySql(store.url, text.replaceAll("$schema", store.schema)),
    /** The requests that the model server has had for a task, by their step. */
    stepsOf: (task: string) => server.requests.filter((request) => request.task === task).map(({ step }) => step),
  };
}
