import {
  isInputRequiredResult,
  type JSONRPCMessage,
  type RequestId,
  Server,
  type ServerContext,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { isRefusal } from "../../core/errors.ts";
import { textOf } from "../../core/json.ts";
import { prompts } from "../../core/wording.ts";
import type { Legate } from "../../host.ts";
import { identity } from "../identity.ts";
import { ClientApprovals } from "./approvals.ts";
import type { Answer, ClientSession } from "./session.ts";
import { stdioTransport } from "./stdio.ts";

/** How long after an answer a cancellation is taken to have crossed it on the wire. */
const crossingMs = 2_000;
const readOnlyTools = ["tasks_list", "retrieve_context"];

/** MCP's requests for one session, in any revision and over any transport. */
export class Protocol {
  readonly session: ClientSession;
  readonly #approvals: ClientApprovals | undefined;
  /** What a cancellation does to each request that is open, or was answered a moment ago. */
  readonly #cancellers = new Map<RequestId, () => void>();

  constructor(session: ClientSession, approvals?: ClientApprovals) {
    this.session = session;
    this.#approvals = approvals;
  }

  /** The SDK takes one for each connection, and over HTTP for each request. */
  newServer(): Server {
    const server = new Server(identity, { capabilities: { tools: {} }, instructions: prompts.mcpServer });
    server.oninitialized = () => this.#approvals?.askDirectly(server);
    server.setRequestHandler("tools/list", async () => ({
      tools: (await this.session.listTools()).map(({ name, description, parameters }) => ({
        name,
        description,
        inputSchema: { ...parameters, type: "object" } as Tool["inputSchema"],
        ...(readOnlyTools.includes(name) && { annotations: { readOnlyHint: true } }),
      })),
    }));
    server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
      const cancelled = new AbortController();
      const signal = AbortSignal.any([mcpReq.signal, cancelled.signal]);
      this.#cancellers.set(mcpReq.id, () => cancelled.abort());
      const begin = (until: AbortSignal): Promise<Answer> =>
        this.session.answer(params.name, params.arguments ?? {}, until);
      const answer = await (this.#approvals?.around(begin, mcpReq, signal) ?? begin(signal))
        .finally(reportProgress(mcpReq, Math.min(5_000, this.session.maxWaitMs / 4)))
        .finally(() => this.#cancellers.delete(mcpReq.id));
      if (isInputRequiredResult(answer)) return answer;
      const { value, retract } = answer;
      if (retract && signal.aborted) retract();
      else if (retract) {
        this.#cancellers.set(mcpReq.id, retract);
        setTimeout(() => this.#cancellers.delete(mcpReq.id), crossingMs).unref();
      }
      return { content: [{ type: "text", text: textOf(value) }], ...(isRefusal(value) && { isError: true }) };
    });
    return server;
  }

  /** Sees a message before the SDK does, which passes on no cancellation of a request that it is not serving. */
  heedCancellation(message: JSONRPCMessage): void {
    if ("method" in message && message.method === "notifications/cancelled")
      this.#cancellers.get(message.params?.requestId as RequestId)?.();
  }
}

export interface Wiring {
  transport?: Transport;
  /** The host whose queued approvals the client is asked about. */
  approvalsOf?: Legate;
  onClose(): void;
}

/** Serves a session over one connection, in whichever revision the client opens with. */
export function serveConnection(session: ClientSession, wiring: Wiring): { close(): Promise<void> } {
  const { transport = stdioTransport(), approvalsOf } = wiring;
  const approvals = approvalsOf && new ClientApprovals(approvalsOf, session.id);
  const protocol = new Protocol(session, approvals);
  const ownersOnClose = transport.onclose;
  const handle = serveStdio(() => protocol.newServer(), { transport });
  const { onmessage, onclose } = transport;
  transport.onmessage = (message, extra) => {
    protocol.heedCancellation(message);
    onmessage?.(message, extra);
  };
  transport.onclose = () => {
    onclose?.();
    approvals?.close();
    wiring.onClose();
    ownersOnClose?.();
  };
  return handle;
}

/** Counts the seconds to a client that asked for progress, until the function that it returns is called. */
function reportProgress({ _meta, notify }: ServerContext["mcpReq"], everyMs: number): () => void {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return () => {};
  let ticks = 0;
  const timer = setInterval(() => {
    const params = { progressToken, progress: (++ticks * everyMs) / 1000, message: "Waiting for workers" };
    // The client has gone, which the transport reports too.
    notify({ method: "notifications/progress", params }).catch(() => {});
  }, everyMs);
  return () => clearInterval(timer);
}
