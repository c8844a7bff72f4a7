import { parseJson } from "../core/json.ts";
import type { ToolChoice } from "../core/model.ts";
import { contentOf, type ReadPart, type ScriptedContent, type ScriptedMessage } from "./message.ts";
import type { ReceivedRequest, ReturnedReasoning } from "./request.ts";

interface ChatPart {
  text?: string;
  image_url?: { url?: string };
  file?: { filename?: string; file_data?: string };
}

interface ChatMessage {
  role: string;
  content?: string | ChatPart[] | null;
  reasoning_content?: string;
  reasoning?: string;
  tool_call_id?: string;
  tool_calls?: {
    id?: string;
    function: { name: string; arguments: string };
    extra_content?: { google?: { thought_signature?: string } };
  }[];
}

interface ChatBody {
  model: string;
  messages: ChatMessage[];
  tools?: { function: { name: string } }[];
  tool_choice?: Extract<ToolChoice, string> | { function: { name: string } };
  reasoning_effort?: string;
  stream?: boolean;
  max_tokens?: number;
  max_completion_tokens?: number;
}

const knownFields = `model messages tools tool_choice stream stream_options max_tokens max_completion_tokens temperature
  reasoning_effort`.split(/\s+/);

/** Throws, in words for the client, when the body is not a chat-completions request. */
export function readChatRequest(text: string): ReceivedRequest {
  const body = parseJson(text) as ChatBody | undefined;
  if (typeof body?.model !== "string" || !Array.isArray(body.messages)) {
    throw new Error("The body must be JSON with a model and an array of messages.");
  }
  if (body.tool_choice !== undefined && !body.tools) throw new Error("tool_choice is allowed only with tools.");
  const maxOutputTokens = body.max_completion_tokens ?? body.max_tokens ?? undefined;
  if (maxOutputTokens !== undefined && !(Number.isInteger(maxOutputTokens) && maxOutputTokens >= 1)) {
    throw new Error("The limit on output tokens must be a whole number of at least 1.");
  }

  const system: string[] = [];
  const messages: ScriptedMessage[] = [];
  const toolNames = new Map<string, string>();
  for (const message of body.messages) {
    const isSystem = message.role === "system" || message.role === "developer";
    if (isSystem && messages.length === 0) system.push(readContent(message).text);
    else messages.push(readMessage(message, toolNames));
  }
  const { tool_choice: choice = "auto" } = body;
  return {
    model: body.model,
    system: system.join("\n\n"),
    messages,
    tools: body.tools?.map((tool) => ({ ...tool.function, name: stringAt("A tool's name", tool.function?.name) })),
    stream: body.stream === true,
    maxOutputTokens,
    toolChoice: typeof choice === "string" ? choice : { type: "tool", toolName: choice.function.name },
    reasoning: body.reasoning_effort,
    providerOptions: Object.fromEntries(Object.entries(body).filter(([field]) => !knownFields.includes(field))),
    body,
  };
}

function readMessage(message: ChatMessage, toolNames: Map<string, string>): ScriptedMessage {
  const content = readContent(message);
  if (message.role === "user") return { role: "user", ...content };
  if (content.files) throw new Error("Only a user message may hold an image or a file.");
  const { text } = content;
  if (message.role === "tool") {
    const callId = message.tool_call_id ?? "";
    return { role: "tool", callId, toolName: toolNames.get(callId) ?? "", text, isError: saysError(text) };
  }
  if (message.role !== "assistant") throw new Error(`A message with the role "${message.role}" is not allowed here.`);
  if (message.tool_calls?.length === 0) throw new Error("A tool_calls array is empty. Leave it out instead.");

  const toolCalls = (message.tool_calls ?? []).map((call) => ({
    id: call.id ?? "",
    name: stringAt("A tool call's name", call.function?.name),
    arguments: stringAt("A tool call's arguments", call.function?.arguments),
  }));
  for (const call of toolCalls) toolNames.set(call.id, call.name);
  const reasoning = message.reasoning_content ?? message.reasoning;
  const thoughtSignature = message.tool_calls?.[0]?.extra_content?.google?.thought_signature;
  if (!reasoning && !thoughtSignature) return { role: "assistant", text, toolCalls };
  const replay: ReturnedReasoning = { reasoning: stringAt("Reasoning content", reasoning ?? ""), thoughtSignature };
  return { role: "assistant", text, toolCalls, replay };
}

function readContent({ role, content }: ChatMessage): ScriptedContent {
  if (Array.isArray(content)) return contentOf(content.map(readPart));
  return { text: stringAt("A message's content", role === "assistant" ? (content ?? "") : content) };
}

function readPart({ text = "", image_url: image, file }: ChatPart): ReadPart {
  if (!image && !file) return text;
  const url = image?.url ?? file?.file_data ?? "";
  const [head, mediaType] = /^data:([^;,]+);base64,/.exec(url) ?? [];
  if (!head || !mediaType) throw new Error("An image or a file must be given as a data: URL in base64.");
  return { mediaType, name: file?.filename, data: Buffer.from(url.slice(head.length), "base64") };
}

function stringAt(what: string, value: unknown): string {
  if (typeof value !== "string") throw new Error(`${what} must be a string.`);
  return value;
}

/** This wire has no error flag, so only a result in the shape of a refusal can be told apart. */
function saysError(text: string): boolean {
  return text.includes('"isError"') && (parseJson(text) as { isError?: unknown } | undefined)?.isError === true;
}
