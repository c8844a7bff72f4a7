import {
  type FetchLike,
  type JSONRPCMessage,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { Agent, buildConnector, type Dispatcher, EnvHttpProxyAgent, Pool } from "undici";
import { systemClock } from "../../core/clock.ts";
import { mayBeProxied } from "../../models/connections.ts";
import type { McpUrlConfig } from "../config.ts";
import { brokenStream } from "./faults.ts";
import { fetchOver } from "./fetch.ts";

/** The way to one server over HTTP. */
export class HttpTransports {
  readonly #url: URL;
  readonly #agent: Dispatcher;
  readonly #options: { requestInit: RequestInit; fetch: FetchLike };

  constructor({ url, headers }: McpUrlConfig) {
    this.#url = new URL(url);
    // Each call is timed by its own `timeoutMs`, which may be longer than undici's.
    const options = { headersTimeout: 0, bodyTimeout: 0, factory: unheldPool };
    this.#agent = mayBeProxied(this.#url.origin)
      ? new EnvHttpProxyAgent({ ...options, proxyTunnel: false })
      : new Agent(options);
    this.#options = { requestInit: { headers }, fetch: fetchOver(this.#agent) };
  }

  streamable(): Transport {
    return new StreamableTransport(this.#url, {
      ...this.#options,
      reconnectionScheduler: (reconnect, delayMs) => systemClock.after(delayMs, reconnect),
    });
  }

  sse(): Transport {
    const transport = new SSEClientTransport(this.#url, this.#options);
    // The session ends with its stream. Left alone, the stream would come back as a session that nobody has opened.
    transport.onerror = (error) => {
      if (error instanceof SseError) queueMicrotask(() => void transport.close());
    };
    return transport;
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }
}

/** The SDK would let a request whose stream has broken wait out its timeout. An error after the answer is ignored. */
class StreamableTransport extends StreamableHTTPClientTransport {
  override send(message: JSONRPCMessage, options?: Parameters<Transport["send"]>[1]): Promise<void> {
    const onRequestStreamEnd = (): void => {
      if ("id" in message) this.onmessage?.({ jsonrpc: "2.0", id: message.id, error: brokenStream });
    };
    return super.send(message, { onRequestStreamEnd, ...options });
  }
}

/** Its sockets keep no program alive, though the server's stream of notices stays open on one. */
function unheldPool(origin: string | URL, options: Pool.Options): Pool {
  const connect = typeof options.connect === "function" ? options.connect : buildConnector({});
  return new Pool(origin, {
    ...options,
    connect: (target, connected) =>
      connect(target, (...outcome) => {
        const [, socket] = outcome;
        if (socket) socket.unref().ref = () => socket as never;
        connected(...outcome);
      }),
  });
}
