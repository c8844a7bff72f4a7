import { type RequestId, Server, type ServerContext, type Tool, type Transport } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { isRefusal } from "../../core/errors.ts";
import { textOf } from "../../core/json.ts";
import { limits } from "../../core/limits.ts";
import { prompts } from "../../core/wording.ts";
import { identity } from "../identity.ts";
import type { ClientSession } from "./session.ts";

/** How long after an answer a cancellation is taken to have crossed it on the wire. */
const crossingMs = 2_000;
const readOnlyTools = ["tasks_list", "retrieve_context"];

export interface Wiring {
  transport?: Transport;
  progressMs: number;
  onClose(): void;
}

/** Speaks MCP for a session, in whichever revision the client opens with. */
export function speak(session: ClientSession, wiring: Wiring): { close(): Promise<void> } {
  const { transport = new StdioServerTransport(undefined, undefined, { maxBufferSize: limits.responseBytes }) } =
    wiring;
  const retractions = new Map<RequestId, () => void>();

  function newServer(): Server {
    const server = new Server(identity, { capabilities: { tools: {} }, instructions: prompts.mcpServer });
    server.setRequestHandler("tools/list", async () => ({
      tools: (await session.listTools()).map(({ name, description, parameters }) => ({
        name,
        description,
        inputSchema: { ...parameters, type: "object" } as Tool["inputSchema"],
        ...(readOnlyTools.includes(name) && { annotations: { readOnlyHint: true } }),
      })),
    }));
    server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
      const answering = session.answer(params.name, params.arguments ?? {}, mcpReq.signal);
      const { value, retract } = await answering.finally(reportProgress(mcpReq, wiring.progressMs));
      if (retract && mcpReq.signal.aborted) retract();
      else if (retract) {
        retractions.set(mcpReq.id, retract);
        setTimeout(() => retractions.delete(mcpReq.id), crossingMs).unref();
      }
      return { content: [{ type: "text", text: textOf(value) }], ...(isRefusal(value) && { isError: true }) };
    });
    return server;
  }

  const ownersOnClose = transport.onclose;
  const handle = serveStdio(newServer, { transport });
  const { onmessage, onclose } = transport;
  transport.onmessage = (message, extra) => {
    if ("method" in message && message.method === "notifications/cancelled")
      retractions.get(message.params?.requestId as RequestId)?.();
    onmessage?.(message, extra);
  };
  transport.onclose = () => {
    onclose?.();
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
