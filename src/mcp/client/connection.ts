import {
  type CallToolResult,
  Client,
  ProtocolError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { atMost, onAbort } from "../../core/abort.ts";
import { longestTimerMs, systemClock } from "../../core/clock.ts";
import type { ToolContext } from "../../core/tool.ts";
import { isCommand, type McpServerConfig } from "../config.ts";
import { identity } from "../identity.ts";
import { ChildTransport } from "./child.ts";
import { Elicitation } from "./elicitation.ts";
import { brokenStream, causeOf, isBroken, isStaleSession, isTimeout, statusOf, withoutSecretsOf } from "./faults.ts";
import type { HttpTransports } from "./http.ts";
import { withToolsUnchecked } from "./listing.ts";

/** Long enough for npx or docker to fetch a server first. */
const startTimeoutMs = 120_000;
const defaultTimeoutMs = 600_000;
const terminateWaitMs = 1_000;
const capabilities = { elicitation: { form: {} } };

interface Session {
  client: Client;
  transport: Transport;
  calls: number;
}

/** A connection to a server. If it is lost, the next call makes it again. */
export class ServerConnection {
  /** How long a call may last if the server keeps reporting progress. */
  readonly longestCallMs: number;
  readonly #name: string;
  readonly #config: McpServerConfig;
  readonly #timeoutMs: number;
  readonly #sessions = new Set<Session>();
  readonly #onListChanged: (() => void) | undefined;
  readonly #elicitation: Elicitation;
  #hasConnected = false;
  #http: HttpTransports | undefined;
  #opening: Promise<Session> | undefined;
  #current: Session | undefined;
  #closed = false;

  constructor(name: string, config: McpServerConfig, onListChanged?: () => void) {
    this.#onListChanged = onListChanged;
    this.#name = name;
    this.#elicitation = new Elicitation(name);
    this.#config = config;
    this.#timeoutMs = Math.min(config.timeoutMs ?? defaultTimeoutMs, longestTimerMs);
    this.longestCallMs = Math.min(3 * Math.max(this.#timeoutMs, defaultTimeoutMs), longestTimerMs);
  }

  /** Asks something of the server. It is asked again only if it was turned away unread. */
  async use<Result>(ask: (client: Client) => Promise<Result>, mayRepeat = true): Promise<Result> {
    const session = this.#current ?? (await this.#open());
    session.calls++;
    try {
      return await ask(session.client);
    } catch (error) {
      const isStale = session.transport.sessionId !== undefined && isStaleSession(error);
      if (isStale && this.#current === session) this.#current = undefined;
      if (isStale && mayRepeat) return this.use(ask, false);
      throw this.#failure(this.#wordsFor(error, session));
    } finally {
      // The other calls of a stale session must hear their own refusals, to know that they can be sent again.
      if (--session.calls === 0 && session !== this.#current) void session.client.close();
    }
  }

  async call(tool: Tool, input: Record<string, unknown>, context: ToolContext): Promise<CallToolResult> {
    const signal = context.abortSignal;
    // The SDK adds a listener to the signal that it is given, and a run's may have thousands of calls.
    const own = new AbortController();
    let unwatch = (): void => {};
    const aborted = new Promise<never>((_, reject) => {
      unwatch = onAbort(signal, () => {
        reject(signal.reason);
        own.abort("The call was cancelled.");
      });
    });
    // A server reports progress only to those who listen.
    const timing = { timeout: this.#timeoutMs, resetTimeoutOnProgress: true, onprogress: (): void => {} };
    const options = { ...timing, signal: own.signal, toolDefinition: tool, allowInputRequired: true };
    const params = { name: tool.name, arguments: input };
    const answer = (): Promise<CallToolResult> =>
      this.#elicitation.untilAnswered(context, (retry) =>
        this.use((client) => client.callTool({ ...params, ...retry }, options)),
      );
    return this.#elicitation.during(context, () => Promise.race([aborted, answer()])).finally(unwatch);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#sessions].map(end));
    await this.#opening?.catch(() => {});
    await this.#http?.close();
  }

  #open(): Promise<Session> {
    this.#opening ??= this.#negotiate()
      .catch((error) => Promise.reject(this.#failure(`could not be started or reached: ${causeOf(error)}`)))
      .finally(() => {
        this.#opening = undefined;
      });
    return this.#opening;
  }

  async #negotiate(): Promise<Session> {
    const config = this.#config;
    if (isCommand(config)) {
      // Older servers may die or fall silent when asked for their protocol version, so that question comes second.
      // A newer server may refuse `initialize` with any error code.
      return this.#connect(new ChildTransport(config), "legacy").catch((error) =>
        error instanceof ProtocolError ? this.#connect(new ChildTransport(config), "auto") : Promise.reject(error),
      );
    }
    this.#http ??= new (await import("./http.ts")).HttpTransports(config);
    const http = this.#http;
    if (config.type === "sse") return this.#connect(http.sse(), "legacy");
    return this.#connect(http.streamable(), "auto").catch((error) =>
      !config.type && [400, 404, 405].includes(statusOf(error) ?? 0)
        ? this.#connect(http.sse(), "legacy").catch(() => Promise.reject(error))
        : Promise.reject(error),
    );
  }

  async #connect(transport: Transport, mode: "legacy" | "auto"): Promise<Session> {
    if (this.#closed) throw new Error("the connection has been closed");
    const onChanged = this.#onListChanged;
    const listChanged = onChanged && { tools: { autoRefresh: false, debounceMs: 0, onChanged } };
    const client = new Client(identity, { versionNegotiation: { mode }, logger: {}, listChanged, capabilities });
    client.setRequestHandler("elicitation/create", (request) => this.#elicitation.answerUnattached(request));
    const session = { client, transport, calls: 0 };
    this.#sessions.add(session);
    client.onclose = () => {
      this.#sessions.delete(session);
      if (this.#current === session) this.#current = undefined;
    };
    // The SDK's own timeout does not cover the opening of an SSE stream.
    let cancelTimer = (): void => {};
    const late = new Promise<never>((_, reject) => {
      const giveUp = (): void => reject(new Error(`it gave no answer in ${startTimeoutMs} ms`));
      cancelTimer = systemClock.after(startTimeoutMs, giveUp);
    });
    try {
      await Promise.race([client.connect(transport, { timeout: 2 * startTimeoutMs }), late]);
    } catch (error) {
      const ending = endingOf(transport);
      await transport.close();
      this.#sessions.delete(session);
      throw ending ? new Error(ending) : error;
    } finally {
      cancelTimer();
    }
    const { onmessage } = transport;
    transport.onmessage = (message, extra) => onmessage?.(withToolsUnchecked(message), extra);
    if (this.#sessions.has(session)) this.#current = session;
    // A server that has come back may be a newer one.
    if (this.#hasConnected) onChanged?.();
    this.#hasConnected = true;
    return session;
  }

  #wordsFor(error: unknown, { transport }: Session): string {
    if (isTimeout(error))
      return `was silent for ${this.#timeoutMs} ms, so the call was cancelled. It may have taken effect`;
    if (!isBroken(error)) return `gave no result: ${causeOf(error)}`;
    return `went away during the call, which may have taken effect. The next call reconnects. Cause: ${endingOf(transport) ?? brokenStream.message}`;
  }

  #failure(words: string): Error {
    return new Error(`The MCP server "${this.#name}" ${withoutSecretsOf(this.#config, words).replace(/\.$/, "")}.`);
  }
}

function endingOf(transport: Transport): string | undefined {
  return transport instanceof ChildTransport ? transport.ending : undefined;
}

async function end({ transport }: Session): Promise<void> {
  if (transport instanceof StreamableHTTPClientTransport)
    await atMost(systemClock, terminateWaitMs, transport.terminateSession());
  await transport.close();
}
