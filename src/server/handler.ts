import { Hono, type MiddlewareHandler } from "hono";
import { is } from "../core/checks.ts";
import type { Legate } from "../host.ts";
import { mcpHandler } from "../mcp/server/handler.ts";
import { A2aEndpoint } from "./a2a/endpoint.ts";
import { Chat } from "./chat/chat.ts";
import { forClient, refuse } from "./errors.ts";
import { type Client, checkOptions, type HandlerOptions, sessionOptionsFor } from "./options.ts";
import { serviceOf } from "./service.ts";

/** Answers one HTTP request. Hono, Next.js, Bun and Deno all take a function of this shape. */
export type Handler = (request: Request) => Promise<Response>;

const cardPath = "/.well-known/agent-card.json";

type Env = { Variables: { client: Client } };

/**
 * Serves a host to many accounts: chats for the AI SDK's `useChat`, tasks for A2A clients, and tools for MCP clients.
 * It keeps nothing between requests, so any process on the same store can answer any of them.
 *
 * @example
 * const handler = createHandler(host, {
 *   authorize: async (request) => ({ account: await accountOf(request) }),
 *   chat: { systemPrompt: "You are our support agent." },
 * });
 */
export function createHandler(host: Legate, options: HandlerOptions): Handler {
  checkOptions(options);
  const service = serviceOf(host, options);
  const mcp = mcpHandler(host, options.mcp);
  const base = options.basePath?.replace(/\/$/, "") ?? "";
  const a2a = new A2aEndpoint(service, `${base}/a2a`);
  const chat = (client: Client): Chat => new Chat(service, client);

  const authorize: MiddlewareHandler<Env> = async (c, next) => {
    const client = (await options.authorize(c.req.raw)) || undefined;
    if (!client?.account) throw refuse(401, "This request is not authorized.");
    is.key(client.account, "The account that authorize gave");
    c.set("client", client);
    await next();
  };

  const app = new Hono<Env>()
    .post(`${base}/chat`, authorize, (c) => chat(c.var.client).post(c.req.raw))
    .get(`${base}/chat/:id`, authorize, (c) => chat(c.var.client).history(c.req.param("id"), c.req.query()))
    .get(`${base}/chat/:id/stream`, authorize, (c) => chat(c.var.client).resume(c.req.param("id"), c.req.query("from")))
    .post(`${base}/chat/:id/stop`, authorize, (c) => chat(c.var.client).stop(c.req.param("id")))
    .post(`${base}/a2a`, authorize, (c) => a2a.call(c.req.raw, c.var.client))
    .on("GET", [cardPath, base + cardPath], (c) => a2a.card(c.req.raw))
    .all(`${base}/mcp`, authorize, async (c) => {
      await assertMayUseMcp(options, c.var.client);
      return mcp(c.req.raw, c.var.client);
    })
    .onError((error, c) => {
      const { message, status } = forClient(service, error);
      return c.text(message, status);
    });

  // Hono passes on whatever is thrown that is not an Error.
  return async (request) => {
    try {
      return await app.fetch(request);
    } catch (thrown) {
      return forClient(service, thrown).getResponse();
    }
  };
}

/** An MCP client calls agents itself, outside any turn, and so would get round what limits its chats. */
async function assertMayUseMcp(options: HandlerOptions, client: Client): Promise<void> {
  if (options.mcp) return;
  const { tools, excludeTools, budget } = await sessionOptionsFor(options, client);
  if (tools || excludeTools || budget)
    throw refuse(
      403,
      "MCP is off, since it would get round the limits on chats. The handler's `mcp` option turns it on.",
    );
}
