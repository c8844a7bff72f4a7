import { type AssistantMessage, type Message, textIn } from "../../core/messages.ts";
import type { ModelRequest, ToolDescription } from "../../core/model.ts";
import { acceptedArguments, acceptedName, blank, byIdentity, orBlank, portableId } from "../history.ts";
import { wellFormedJson } from "../json.ts";
import type { Replays } from "../replays.ts";
import { acceptedSchema } from "../tool-schema.ts";
import type { ChatReplay } from "./assembler.ts";
import type { Dialect } from "./dialect.ts";

const turnFiller = listItem({ role: "assistant", content: "Noted." });
/** Google's documented stand-in for the signature of a call that Gemini did not make. */
const unsigned = { google: { thought_signature: "skip_thought_signature_validator" } };
const keptSystemPrompts = 64;

const encodeTools = byIdentity((tools: readonly ToolDescription[]) => {
  const functions = tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters: acceptedSchema(parameters) },
  }));
  return Buffer.from(`,"tools":${wellFormedJson(functions)}`);
});
const listEnd = Buffer.from("]");

/** Writes the request bodies of one model in one dialect. Each message is encoded once, and its bytes are kept. */
export class Encoder {
  readonly dialect: Dialect;
  readonly replaysVersion: number;
  readonly #replays: Replays<ChatReplay>;
  readonly #opening: Buffer;
  readonly #systemPrompts = new Map<string, Buffer>();
  readonly #encodeMessage = byIdentity((message: Message) => listItem(this.#wireMessage(message)));

  constructor(modelId: string, dialect: Dialect, replays: Replays<ChatReplay>) {
    this.dialect = dialect;
    this.replaysVersion = replays.version;
    this.#replays = replays;
    this.#opening = Buffer.from(`{"model":${wellFormedJson(modelId)},"messages":[`);
  }

  outputCap({ maxOutputTokens }: ModelRequest): number | undefined {
    return maxOutputTokens === undefined
      ? undefined
      : Math.min(maxOutputTokens, this.dialect.outputCeiling ?? Infinity);
  }

  encode(request: ModelRequest): Buffer[] {
    const parts = [this.#opening];
    if (request.system) parts.push(this.#encodeSystem(request.system));
    let previous: Message["role"] = "assistant";
    for (const message of request.messages) {
      if (this.dialect.alternateRoles && message.role === "user" && previous !== "assistant") parts.push(turnFiller);
      parts.push(this.#encodeMessage(message));
      previous = message.role;
    }
    const last = request.messages.at(-1);
    if (this.dialect.markCache && last && last.role !== "assistant")
      parts[parts.length - 1] = listItem(cacheMarked(this.#wireMessage(last)));
    if (parts[1]) parts[1] = parts[1].subarray(1);
    parts.push(listEnd);
    if (request.tools.length > 0) parts.push(encodeTools(request.tools));
    parts.push(Buffer.from(this.#settings(request)));
    return parts;
  }

  #settings(request: ModelRequest): string {
    const { maxCompletionTokens, noTemperature, noStreamOptions } = this.dialect;
    const cap = this.outputCap(request);
    let json = "";
    if (request.forbidTools && request.tools.length > 0) json += ',"tool_choice":"none"';
    // The older name comes first, because a server that does not know the newer one ignores it and caps nothing.
    if (cap !== undefined) json += `,"${maxCompletionTokens ? "max_completion_tokens" : "max_tokens"}":${cap}`;
    if (request.temperature !== undefined && !noTemperature) json += `,"temperature":${request.temperature}`;
    if (request.onDelta)
      json += noStreamOptions ? ',"stream":true' : ',"stream":true,"stream_options":{"include_usage":true}';
    return `${json}}`;
  }

  #encodeSystem(content: string): Buffer {
    let bytes = this.#systemPrompts.get(content);
    if (!bytes) {
      if (this.#systemPrompts.size === keptSystemPrompts) this.#systemPrompts.clear();
      const message = { role: "system", content };
      bytes = listItem(this.dialect.markCache ? cacheMarked(message) : message);
      this.#systemPrompts.set(content, bytes);
    }
    return bytes;
  }

  #wireMessage(message: Message): object {
    switch (message.role) {
      case "user":
        return { role: "user", content: orBlank(textIn(message)) };
      case "tool":
        return { role: "tool", tool_call_id: this.#callId(message.callId), content: textIn(message) || blank };
      case "assistant":
        return this.#wireAssistant(message);
    }
  }

  #wireAssistant(message: AssistantMessage): object {
    const { text, toolCalls } = message;
    const { alwaysReasoning, noReasoning, signCalls } = this.dialect;
    const replay = this.#replays.of(message);
    const said = toolCalls.length === 0 ? orBlank(text) : text.trim() ? text : null;
    const thinking = noReasoning ? undefined : replay?.thinking;
    return {
      role: "assistant",
      content: thinking ? [...thinking, ...(said ? [{ type: "text", text: said }] : [])] : said,
      reasoning_content: alwaysReasoning ? blank : undefined,
      ...(noReasoning ? undefined : replay?.fields),
      tool_calls:
        toolCalls.length === 0
          ? undefined
          : toolCalls.map((call, index) => ({
              id: this.#callId(call.id),
              type: "function",
              function: { name: acceptedName(call.name), arguments: acceptedArguments(call.arguments) },
              extra_content: replay?.calls?.[index] ?? (signCalls && index === 0 ? unsigned : undefined),
            })),
    };
  }

  #callId(id: string): string {
    return this.dialect.portableIds && !/^[a-z\d]{9}$/i.test(id) ? portableId(id) : id;
  }
}

function cacheMarked(message: { content?: unknown }): object {
  return { ...message, content: [{ type: "text", text: message.content, cache_control: { type: "ephemeral" } }] };
}

/** With the comma that goes before it. */
function listItem(value: object): Buffer {
  return Buffer.from(`,${wellFormedJson(value)}`);
}
