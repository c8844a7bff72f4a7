import {
  type AuthInfo,
  createMcpHandler,
  isJSONRPCNotification,
  type McpHttpHandler,
  type McpServerFactory,
} from "@modelcontextprotocol/server";
import { onAbort } from "../../core/abort.ts";
import { newId } from "../../core/ids.ts";
import { fingerprintOf, isRecord, parseJson } from "../../core/json.ts";
import { limits } from "../../core/limits.ts";
import type { DelegationPorts } from "../../delegation/ports.ts";
import { storable } from "../../runs/bindings/stored-context.ts";
import { excessIn } from "../../schemas/json-text.ts";
import { keepDigits } from "../messages.ts";
import { textWithin } from "./body.ts";
import type { Pacing } from "./pacing.ts";
import { Protocol } from "./protocol.ts";
import { ClientSession, type McpCaller } from "./session.ts";

const sessionHeader = "mcp-session-id";
const mostBodyBytes = limits.argumentChars;
/** How long a silent session's turn and waiting calls are remembered. Its runs are in the store, and go on. */
const rememberedMs = 3_600_000;
const mostRemembered = 10_000;

/** The SDK hands `authInfo` from a request to its server unread. */
type Carrier = AuthInfo & { extra: { protocol: Protocol } };

/**
 * MCP over Streamable HTTP. A session's id is made from the account and the name that the client gives, so any node
 * can serve any request, and no name reaches another account's session.
 */
export class HttpEndpoint {
  readonly #ports: DelegationPorts;
  readonly #pacing: Pacing;
  /** The least recently used comes first. */
  readonly #sessions = new Map<string, { protocol: Protocol; usedAt: number }>();
  readonly #handler: McpHttpHandler;

  constructor(ports: DelegationPorts, pacing: Pacing) {
    this.#ports = ports;
    this.#pacing = pacing;
    const newServer: McpServerFactory = ({ authInfo }) => (authInfo as Carrier).extra.protocol.newServer();
    this.#handler = createMcpHandler(newServer, { logger: {} });
    const { node } = ports;
    onAbort(node.lifetime.signal, () => node.tasks.own(this.#handler.close()));
  }

  async handle(request: Request, caller: McpCaller): Promise<Response> {
    const given = request.headers.get(sessionHeader);
    if (request.method === "DELETE" && given) return this.#end(this.#protocolFor(caller, given));
    if (request.method !== "POST") return new Response(null, { status: 405, headers: { allow: "POST, DELETE" } });
    const body = await textWithin(request, mostBodyBytes);
    if (body === undefined) return new Response(`A request may be ${mostBodyBytes} bytes.`, { status: 413 });
    const excess = excessIn(body);
    if (excess) return new Response(`The request holds ${excess}.`, { status: 413 });
    const message = parseJson(keepDigits(body));
    if (message === undefined) return Response.json(notJson, { status: 400 });

    // Revision 2026-07-28 has no handshake and no header, so its clients name their session in the address.
    const named = new URL(request.url).searchParams.get("session");
    const issued = isRecord(message) && message.method === "initialize" && !named ? newId() : undefined;
    const protocol = this.#protocolFor(caller, named ?? issued ?? given ?? "");
    if ((given || named) && isJSONRPCNotification(message)) protocol.heedCancellation(message);
    const authInfo: Carrier = { token: "", clientId: "", scopes: [], extra: { protocol } };
    const response = await this.#handler.fetch(request, { authInfo, parsedBody: message });
    if (issued) response.headers.set(sessionHeader, issued);
    return response;
  }

  #protocolFor(caller: McpCaller, name: string): Protocol {
    const id = `mcp-${fingerprintOf(caller.account, name)}`;
    // Two users of one account may share a session, and must not share a context.
    const key = fingerprintOf(id, storable(caller.context ?? {}).identity);
    const now = this.#ports.node.clock.now();
    const protocol =
      this.#sessions.get(key)?.protocol ?? new Protocol(new ClientSession(this.#ports, this.#pacing, id, caller));
    this.#sessions.delete(key);
    for (const [oldest, { usedAt }] of this.#sessions) {
      if (now - usedAt < rememberedMs && this.#sessions.size < mostRemembered) break;
      this.#sessions.delete(oldest);
    }
    this.#sessions.set(key, { protocol, usedAt: now });
    return protocol;
  }

  async #end({ session }: Protocol): Promise<Response> {
    for (const [key, { protocol }] of this.#sessions) if (protocol.session === session) this.#sessions.delete(key);
    await this.#ports.node.tasks.track(session.close());
    return new Response(null, { status: 204 });
  }
}

const notJson = { jsonrpc: "2.0", id: null, error: { code: -32700, message: "The body is not JSON." } };
