import { is, listOf, shape } from "../../core/checks.ts";
import { type Legate, runtimeOf } from "../../host.ts";
import type { HttpEndpoint } from "./http.ts";
import { type Pacing, pacingChecks, prepareToServe } from "./pacing.ts";
import type { McpCaller } from "./session.ts";

/** What `mcpHandler` takes. */
export interface McpHandlerOptions extends Partial<Pacing> {
  /** The web pages that may call it, such as `https://app.example.com`. Default: only those on this machine. */
  allowedOrigins?: readonly string[];
}

/** Answers one HTTP request for the account that you have found it to come from. */
export type McpHandler = (request: Request, caller?: McpCaller) => Promise<Response>;

const checkOptions = shape({ ...pacingChecks, allowedOrigins: listOf(is.key) });
const loopback = /^https?:\/\/(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?$/;

/**
 * Offers what `serveMcp` does, over Streamable HTTP. It checks no credentials, so do that before you call it.
 *
 * @example
 * const mcp = mcpHandler(host);
 * app.all("/mcp", async ({ req }) => mcp(req.raw, { account: await accountOf(req) }));
 */
export function mcpHandler(host: Legate, options: McpHandlerOptions = {}): McpHandler {
  checkOptions(options, "mcpHandler options");
  let endpoint: Promise<HttpEndpoint> | undefined;
  return async (request, caller = {}) => {
    // Any page that the user opens could otherwise reach a server on their machine, by DNS rebinding.
    const origin = request.headers.get("origin");
    if (origin && !loopback.test(origin) && !options.allowedOrigins?.includes(origin)) {
      return new Response("Pages of this origin may not call this server.", { status: 403 });
    }
    endpoint ??= import("./http.ts").then(
      ({ HttpEndpoint }) => new HttpEndpoint(runtimeOf(host), prepareToServe(host, options)),
    );
    return (await endpoint).handle(request, caller);
  };
}
