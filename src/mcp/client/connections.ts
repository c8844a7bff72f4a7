import { callFacts, type ToolContext } from "../../core/tool.ts";
import type { McpServerConfig } from "../config.ts";
import { ServerConnection } from "./connection.ts";

/** The connections to one server: the one that is shared, and with `perWorker` one more for each run that calls it. */
export class ServerConnections {
  readonly shared: ServerConnection;
  readonly #name: string;
  readonly #config: McpServerConfig;
  readonly #byRun = new Map<string, ServerConnection>();
  readonly #closing = new Set<Promise<void>>();
  #closed = false;

  constructor(name: string, config: McpServerConfig, onListChanged: () => void) {
    this.#name = name;
    this.#config = config;
    this.shared = new ServerConnection(name, config, onListChanged);
  }

  for(context: ToolContext): ServerConnection {
    // A call by host code belongs to no run whose end could close a connection.
    if (!this.#config.perWorker || context[callFacts]?.byModel === false || this.#closed) return this.shared;
    const connection = this.#byRun.get(context.runId) ?? new ServerConnection(this.#name, this.#config);
    this.#byRun.set(context.runId, connection);
    return connection;
  }

  async release(runId: string): Promise<void> {
    const closing = this.#byRun.get(runId)?.close();
    if (!closing) return;
    this.#byRun.delete(runId);
    this.#closing.add(closing);
    await closing.finally(() => this.#closing.delete(closing));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([
      ...this.#closing,
      ...[this.shared, ...this.#byRun.values()].map((connection) => connection.close()),
    ]);
  }
}
