import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { LegateError, messageOf } from "../core/errors.ts";
import type { ProviderOptions } from "../core/model.ts";
import { ChatExchange, sendFailure } from "./chat-exchange.ts";
import { Player } from "./player.ts";
import type { Script, ScriptOptions, ScriptRecord } from "./script.ts";

/** The options of `startChatServer`. */
export interface ChatServerOptions extends ScriptOptions {
  /** Default: any free port. */
  port?: number;
  /** Requests without this bearer token get a 401. */
  apiKey?: string;
  /** Serves HTTPS with this key and certificate, in PEM. */
  tls?: { key: string | Buffer; cert: string | Buffer };
}

/** A scripted chat-completions server that is listening, with its record of requests. */
export interface ChatServer extends ScriptRecord, AsyncDisposable {
  /** Such as `http://127.0.0.1:49152/v1`. */
  readonly baseURL: string;
  /** Spread into `new Legate()` to make this server its model. */
  readonly hostOptions: { model: string; providers: { scripted: ProviderOptions } };
  /** Stops listening and ends every open connection. Harmless if called twice. */
  close(): Promise<void>;
}

/** Starts a chat-completions server on loopback that answers from `script`. */
export async function startChatServer(script?: Script, options: ChatServerOptions = {}): Promise<ChatServer> {
  const { port = 0, apiKey, tls } = options;
  const player = new Player(script, options);
  /** The TCP sockets by the client's port: only they can be reset, not the TLS sockets on top of them. */
  const sockets = new Map<number | undefined, Socket>();

  function onRequest(request: IncomingMessage, response: ServerResponse): void {
    if (request.method !== "POST" || !request.url?.split("?")[0]?.endsWith("/chat/completions")) {
      sendFailure(response, { status: 404, message: "This scripted server answers only POST /v1/chat/completions." });
      return;
    }
    const chunks: Buffer[] = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => {
      const exchange = new ChatExchange(player, response, () =>
        sockets.get(request.socket.remotePort)?.resetAndDestroy(),
      );
      if (apiKey && request.headers.authorization !== `Bearer ${apiKey}`) {
        exchange.fail({ status: 401, code: "invalid_api_key", message: "Incorrect API key provided." });
      } else void exchange.serve(Buffer.concat(chunks.splice(0)).toString());
    });
  }

  const server = tls ? (await import("node:https")).createServer(tls, onRequest) : createServer(onRequest);
  // Under load, Node's own timeouts would close connections that a client is about to use.
  server.keepAliveTimeout = server.headersTimeout = server.requestTimeout = 0;
  server.on("connection", (socket: Socket) => {
    const { remotePort } = socket;
    sockets.set(remotePort, socket);
    socket.on("close", () => sockets.get(remotePort) === socket && sockets.delete(remotePort));
  });
  try {
    await once(server.listen({ host: "127.0.0.1", port, backlog: 65_535 }), "listening");
  } catch (cause) {
    const message = `The scripted server cannot listen on port ${port} (${messageOf(cause)}). Leave out the port to get a free one.`;
    throw new LegateError("invalid-input", message, { cause });
  }

  let closed: Promise<void> | undefined;
  async function shutDown(): Promise<void> {
    const ends = [...sockets.values()].map((socket) => new Promise((resolve) => socket.destroy().on("close", resolve)));
    await Promise.all([once(server.close(), "close"), ...ends]);
  }
  const close = (): Promise<void> => (closed ??= shutDown());

  const baseURL = `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return {
    ...player.record,
    baseURL,
    hostOptions: { model: "scripted/model", providers: { scripted: { baseURL, ...(apiKey && { apiKey }) } } },
    close,
    [Symbol.asyncDispose]: close,
  };
}
