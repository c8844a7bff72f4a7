import type { Dispatcher } from "undici";
import buildConnector from "undici/lib/core/connect.js";
import Client from "undici/lib/dispatcher/client.js";
import EnvHttpProxyAgent from "undici/lib/dispatcher/env-http-proxy-agent.js";

/** Silence is timed by each call, far more finely than undici's timers could. */
const untimed = { headersTimeout: 0, bodyTimeout: 0 };
const proxyVariables = ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"];
const loopback = /^https?:\/\/(localhost|[^/]+\.localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/;

/**
 * The connections to one origin, each lent to one call at a time, with no cap. undici's own pool scans all of its
 * connections for every request, and cannot drop one that is still being made; a stack does both in constant time.
 */
export class Connections {
  readonly proxied: boolean;
  readonly #origin: string;
  readonly #connect = buildConnector({});
  readonly #idle: Dispatcher[] = [];
  readonly #lent = new Set<Dispatcher>();

  constructor(origin: string) {
    this.#origin = origin;
    this.proxied = !loopback.test(origin) && proxyVariables.some((name) => process.env[name]);
  }

  take(): Dispatcher {
    const connection = this.#idle.pop() ?? this.#open();
    this.#lent.add(connection);
    return connection;
  }

  giveBack(connection: Dispatcher): void {
    if (this.#lent.delete(connection)) this.#idle.push(connection);
  }

  drop(connection: Dispatcher): void {
    if (this.#lent.delete(connection)) void connection.destroy();
  }

  async close(): Promise<void> {
    const all = [...this.#idle.splice(0), ...this.#lent];
    this.#lent.clear();
    await Promise.all(all.map((connection) => connection.destroy()));
  }

  #open(): Dispatcher {
    const connection: Dispatcher = this.proxied
      ? new EnvHttpProxyAgent({ ...untimed, connections: 1, proxyTunnel: false })
      : new Client(this.#origin, { ...untimed, connect: this.#connect });
    return connection.on("disconnect", () => {
      const index = this.#idle.indexOf(connection);
      if (index >= 0) this.#idle.splice(index, 1);
    });
  }
}
