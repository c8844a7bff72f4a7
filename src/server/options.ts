import { either, invalid, is, listOf, oneOf, shape } from "../core/checks.ts";
import type { McpHandlerOptions } from "../mcp/server/handler.ts";
import { checks } from "../options.ts";
import type { SessionOptions } from "../sessions/session.ts";

/** Whom a request comes from. */
export interface Client {
  account: string;
  /** Added to the tool context of the turns that the request starts. */
  context?: Record<string, unknown>;
}

/** The settings of the turns that clients start, as `host.session` takes them. */
export interface ChatOptions extends Omit<SessionOptions, "account" | "abortSignal" | "whenBusy"> {
  /** What a message does while an earlier turn is at work: wait for it, which is the default, or end it. */
  whenBusy?: "queue" | "interrupt";
}

/** What the public A2A card says of your agent. */
export interface CardOptions {
  name?: string;
  description?: string;
  version?: string;
  /** The public address of `/a2a`. Default: on the origin that the card was asked from. */
  url?: string;
  skills?: readonly { id: string; name: string; description: string; tags?: string[]; examples?: string[] }[];
  /** How to authenticate, in the JSON form that A2A gives these two fields. */
  securitySchemes?: Record<string, unknown>;
  securityRequirements?: readonly unknown[];
}

type Verdict = Client | undefined | null | false;

/** What `createHandler` takes. */
export interface HandlerOptions {
  /** Says whom a request comes from. Where it gives no account, the answer is 401. It must leave the body unread. */
  authorize(request: Request): Verdict | PromiseLike<Verdict>;
  /** The settings of chat turns and A2A tasks: the same for all, or each client's own. */
  chat?: ChatOptions | ((client: Client) => ChatOptions | PromiseLike<ChatOptions>);
  /** What every route begins with, such as `/api`. */
  basePath?: string;
  /** Default 32 MiB. A larger request gets 413. */
  maxBodyBytes?: number;
  card?: CardOptions;
  /** Giving it opens `/mcp` even where `chat` limits tools or a budget, which do not bind an MCP client. */
  mcp?: McpHandlerOptions;
  /** Hears the errors whose cause is kept from clients. Default: `console.error`. */
  onError?(error: unknown): void;
}

const checkShape = shape(
  {
    authorize: is.callable,
    chat: either("an object or a function", "object", "function"),
    basePath: either("text", "string"),
    maxBodyBytes: is.count,
    card: shape({
      name: is.text,
      description: is.text,
      version: is.text,
      url: is.key,
      skills: listOf(is.object),
      securitySchemes: is.object,
      securityRequirements: listOf(is.object),
    }),
    mcp: is.object,
    onError: is.callable,
  },
  { required: ["authorize"] },
);

export function checkOptions(options: HandlerOptions): void {
  checkShape(options, "createHandler options");
  if (typeof options.chat === "object") checkChat(options.chat);
  if (!/^(\/[\w.~-]+)*\/?$/.test(options.basePath ?? ""))
    throw invalid(`basePath must be a path such as "/api", but is "${options.basePath}".`);
}

function checkChat(chat: ChatOptions): void {
  checks.session(chat, "chat");
  oneOf("queue", "interrupt")(chat.whenBusy ?? "queue", "chat.whenBusy");
}

export async function sessionOptionsFor({ chat = {} }: HandlerOptions, client: Client): Promise<SessionOptions> {
  const given = typeof chat === "function" ? await chat(client) : chat;
  if (given !== chat) checkChat(given);
  return { ...given, account: client.account, context: { ...given.context, ...client.context } };
}
