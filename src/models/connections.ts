import type { Socket } from "node:net";
import type { Dispatcher, EnvHttpProxyAgent } from "undici";
import buildConnector from "undici/lib/core/connect.js";
import Client from "undici/lib/dispatcher/client.js";

/** Silence is timed by each call, far more finely than undici's timers could. */
const untimed = { headersTimeout: 0, bodyTimeout: 0 };
/** Made once: a stack trace for each of a thousand dropped connections would slow a cancel. */
const dropped = Object.assign(new Error("The connection was dropped."), { code: "UND_ERR_DESTROYED" });
const proxyVariables = ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"];
const loopback = /^https?:\/\/(localhost|[^/]+\.localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/;

export function mayBeProxied(origin: string): boolean {
  return !loopback.test(origin) && proxyVariables.some((name) => process.env[name]);
}

/**
 * The connections to one origin, each lent to one call at a time, with no cap. undici's own pool scans all of its
 * connections for every request, and cannot drop one that is still being made; a stack does both in constant time.
 */
export class Connections {
  readonly #ProxyAgent: typeof EnvHttpProxyAgent | undefined;
  readonly #origin: string;
  readonly #connect = buildConnector({});
  readonly #idle: Dispatcher[] = [];
  readonly #lent = new Set<Dispatcher>();
  /** A client knows nothing of its socket until the handshake is over, and so cannot close it before. */
  readonly #sockets = new WeakMap<Dispatcher, Socket>();

  /** The rest of undici is loaded only where a proxy may apply. */
  static async to(origin: string): Promise<Connections> {
    return new Connections(origin, mayBeProxied(origin) ? (await import("undici")).EnvHttpProxyAgent : undefined);
  }

  private constructor(origin: string, ProxyAgent: typeof EnvHttpProxyAgent | undefined) {
    this.#origin = origin;
    this.#ProxyAgent = ProxyAgent;
  }

  get proxied(): boolean {
    return this.#ProxyAgent !== undefined;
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
    if (this.#lent.delete(connection)) void this.#destroy(connection);
  }

  async close(): Promise<void> {
    const all = [...this.#idle.splice(0), ...this.#lent];
    this.#lent.clear();
    await Promise.all(all.map((connection) => this.#destroy(connection)));
  }

  #destroy(connection: Dispatcher): Promise<void> {
    const destroyed = connection.destroy(dropped);
    this.#sockets.get(connection)?.destroy();
    return destroyed;
  }

  #open(): Dispatcher {
    const connection: Dispatcher = this.#ProxyAgent
      ? new this.#ProxyAgent({ ...untimed, connections: 1, proxyTunnel: false })
      : new Client(this.#origin, {
          ...untimed,
          connect: (options, connected) =>
            this.#sockets.set(connection, this.#connect(options, connected) as unknown as Socket),
        });
    return connection.on("disconnect", () => {
      const index = this.#idle.indexOf(connection);
      if (index >= 0) this.#idle.splice(index, 1);
    });
  }
}
