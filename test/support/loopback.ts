import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { json } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import type { AssistantMessage, Message } from "../../src/core/messages.ts";
import { type Model, ModelError, type ModelReply, type ModelRequest } from "../../src/core/model.ts";
import { ModelResolver, type ResolverOptions } from "../../src/models/resolver.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests reach freely into the JSON that was sent
export type Json = any;
export type Handler = (response: ServerResponse, body: Json, request: IncomingMessage) => unknown;

export const key = "Zq81-fixture-key-77wd";

/** A server that writes whatever bytes a test wants, with every built-in provider pointed at it. */
export async function loopback(handler: Handler = (response) => send(response, completion({ content: "ok" }))) {
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    state.requests.push({ url: request.url, headers: request.headers, body });
    await state.handler(response, body, request);
  });
  server.keepAliveTimeout = 600_000;
  server.on("connection", (socket) => {
    state.connections++;
    state.sockets.add(socket.once("close", () => state.sockets.delete(socket)));
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 2048 }), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  for (const name of [
    "ANTHROPIC_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "OPENAI_BASE_URL",
    "OPENROUTER_BASE_URL",
    "OLLAMA_HOST",
  ])
    vi.stubEnv(name, url);
  for (const name of ["ANTHROPIC", "GOOGLE_GENERATIVE_AI", "OPENAI", "OPENROUTER"]) vi.stubEnv(`${name}_API_KEY`, key);
  const resolver = resolverOf({ providers: { local: { baseURL: `${url}/v1`, apiKey: key } } });
  const stop = (): Promise<unknown> => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await stop();
  });

  const state = {
    url,
    http: server,
    handler,
    stop,
    resolver,
    model: resolver.resolve("local/m"),
    requests: [] as { url: string | undefined; headers: IncomingMessage["headers"]; body: Json }[],
    sockets: new Set<Socket>(),
    connections: 0,
    get sent(): Json {
      return state.requests.at(-1)?.body;
    },
  };
  return state;
}

export function resolverOf(options: ResolverOptions = {}): ModelResolver {
  const resolver = new ModelResolver(options);
  onTestFinished(() => resolver.close());
  return resolver;
}

export function responsesModel(url: string, modelId: string): Model {
  const openai = { baseURL: `${url}/v1`, apiKey: key, api: "responses" } as const;
  return resolverOf({ providers: { openai } }).resolve(`openai/${modelId}`);
}

export const user = (text: string): Message => ({ role: "user", content: [{ type: "text", text }] });
export const streamed = { stream: true, onDelta(): void {} };
export const weather = [
  {
    name: "weather",
    description: "Looks up.",
    parameters: { type: "object", properties: { city: { type: "string" } } },
  },
];

export function ask(model: Model, request: Partial<ModelRequest> = {}): Promise<ModelReply> {
  const signal = new AbortController().signal;
  return model.call({
    system: undefined,
    messages: [user("Hello")],
    tools: [],
    stallTimeoutMs: 30_000,
    signal,
    ...request,
  });
}

/** Streams a call, and gives what was heard beside the reply. */
export async function listen(
  model: Model,
  request: Partial<ModelRequest> = {},
): Promise<ModelReply & { heard: { text: string; reasoning: string } }> {
  const heard = { text: "", reasoning: "" };
  const reply = await ask(model, {
    stream: true,
    ...request,
    onDelta(kind, text) {
      heard[kind] += text;
    },
  });
  return { ...reply, heard };
}

export async function failure(call: Promise<unknown>): Promise<ModelError> {
  const outcome = await call.catch((error: unknown) => error);
  if (outcome instanceof ModelError) return outcome;
  throw new Error("Expected a ModelError", { cause: outcome });
}

/** The conversation after a reply, as it comes back from the store: with each call answered, or else a new question. */
export function historyAfter(message: AssistantMessage): Message[] {
  const results = message.toolCalls.map(
    ({ id, name }): Message => ({
      role: "tool",
      callId: id,
      toolName: name,
      content: [{ type: "text", text: "done" }],
      isError: false,
    }),
  );
  return [user("Hello"), JSON.parse(JSON.stringify(message)), ...(results.length > 0 ? results : [user("Go on")])];
}

export function send(
  response: ServerResponse,
  body: unknown,
  status = 200,
  headers: Record<string, string> = {},
): void {
  response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
}

export function events(...data: unknown[]): string {
  return data.map((item) => `data: ${typeof item === "string" ? item : JSON.stringify(item)}\n\n`).join("");
}

/** Each piece is an HTTP chunk of its own, so the client sees exactly these cuts. The sizes repeat. */
export async function trickle(response: ServerResponse, text: string, sizes: number[]): Promise<void> {
  const bytes = Buffer.from(text);
  for (let offset = 0, piece = 0; offset < bytes.length; piece++) {
    const size = sizes[piece % sizes.length] ?? bytes.length;
    response.write(bytes.subarray(offset, offset + size));
    offset += size;
    if (piece % 64 === 0) await setImmediate();
  }
  response.end();
}

export const completion = (message: object, finish_reason: string | null = "stop", usage?: object): object => ({
  choices: [{ message: { role: "assistant", ...message }, finish_reason }],
  usage,
});

export const chunk = (delta: object, finish_reason: string | null = null): object => ({
  choices: [{ delta, finish_reason }],
});

export const claudeMessage = (content: object[], stop_reason = "end_turn"): object => ({
  type: "message",
  content,
  stop_reason,
  usage: { input_tokens: 5, output_tokens: 7, cache_read_input_tokens: 100, cache_creation_input_tokens: 20 },
});

export const claudeOpening = events(
  { type: "message_start", message: { id: "m", usage: { input_tokens: 5 } } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "ok" } },
);

export const claudeClosing = events(
  { type: "content_block_stop", index: 0 },
  { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 1 } },
  { type: "message_stop" },
);

export const geminiReply = (parts: object[], finishReason?: string, more: object = {}): object => ({
  candidates: [{ content: { role: "model", parts }, finishReason, ...more }],
  usageMetadata: { promptTokenCount: 5, candidatesTokenCount: 2, thoughtsTokenCount: 30 },
});

export const responsesText = (text: string, phase?: string): object => ({
  type: "message",
  role: "assistant",
  id: `msg_${phase}`,
  phase,
  content: [{ type: "output_text", text, annotations: [] }],
});

export const responsesReply = (output: object[], more: object = {}): object => ({
  id: "r",
  created_at: 1,
  model: "m",
  output,
  usage: { input_tokens: 9, output_tokens: 3 },
  ...more,
});

/** Answers in one piece, in the form of whichever API was called. */
export const answering =
  (text: string): Handler =>
  (response, _, { url = "" }) => {
    if (url.includes("/messages")) send(response, claudeMessage([{ type: "text", text }]));
    else if (url.includes("/responses")) send(response, responsesReply([responsesText(text)]));
    else send(response, url.includes("/models/") ? geminiReply([{ text }], "STOP") : completion({ content: text }));
  };

/** A model object that keeps the options of each call, and says "ok". */
export function recordingObject(provider: string, modelId: string, specificationVersion: "v3" | "v4" = "v3") {
  const calls: Json[] = [];
  const doGenerate = async (options: Json) => {
    calls.push(options);
    return { content: [{ type: "text", text: "ok" }], finishReason: { unified: "stop" } };
  };
  return {
    calls,
    model: resolverOf().resolve({ specificationVersion, provider, modelId, doGenerate, doStream() {} } as never),
  };
}
