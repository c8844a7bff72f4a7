import { byIdentity } from "../../core/by-identity.ts";
import { type AssistantMessage, textIn } from "../../core/messages.ts";
import type { ToolDescription } from "../../core/model.ts";
import { allMarks, type CacheMarks, noMarks, sharedMarks, spokenParts } from "../cache-marks.ts";
import { acceptedArguments, acceptedName, blank, orBlank, portableId } from "../history.ts";
import { wellFormedJson } from "../json.ts";
import { acceptedSchema, withAnySpelledOut } from "../tool-schema.ts";
import { familyOf, marksOpenAICache } from "../traits.ts";
import type { SentMessage, SentPart, SentUserMessage, WireRequest } from "../wire.ts";
import type { ChatReplay } from "./assembler.ts";
import type { Dialect } from "./dialect.ts";
import { encodeSettings } from "./settings.ts";

const turnFiller = listItem({ role: "assistant", content: "Noted." });
/** Google's documented stand-in for the signature of a call that Gemini did not make. */
const unsigned = { google: { thought_signature: "skip_thought_signature_validator" } };
const keptSystemPrompts = 64;

const claudeCache = { marksOf: allMarks, marker: { cache_control: { type: "ephemeral" } } };
const openAICache = { marksOf: sharedMarks, marker: { prompt_cache_breakpoint: { mode: "explicit" } } };

/** Empty if there is no tool but those that another provider hosts. */
const encodeTools = byIdentity((tools: readonly ToolDescription[]) => {
  const functions = tools
    .filter(({ hosted }) => !hosted)
    .map(({ name, description, parameters }) => ({
      type: "function",
      function: { name, description, parameters: withAnySpelledOut(acceptedSchema(parameters)) },
    }));
  return Buffer.from(functions.length > 0 ? `,"tools":${wellFormedJson(functions)}` : "");
});
const listEnd = Buffer.from("]");
const [partsOpening, partsEnd] = [Buffer.from(',{"role":"user","content":['), Buffer.from("]}")];
const encodePart = byIdentity((part: SentPart) => listItem(wirePart(part)));

/** Writes the request bodies of one model in one dialect. Each message is encoded once, and its bytes are kept. */
export class Encoder {
  readonly dialect: Dialect;
  readonly #provider: string;
  /** Set for a model that caches only up to a marker. */
  readonly #cache: typeof claudeCache | typeof openAICache | undefined;
  readonly #takesCacheKey: boolean;
  readonly #opening: Buffer;
  readonly #systemPrompts = new Map<string, Buffer>();
  readonly #encodeMessage = byIdentity((message: SentMessage) => listItem(this.#wireMessage(message, false)));
  readonly #encodeMarkedPart = byIdentity((part: SentPart) => listItem({ ...wirePart(part), ...this.#cache?.marker }));
  /** The latest request's, which the next is likely to share. */
  #closing = { settings: "", tools: listEnd, bytes: listEnd };

  constructor(name: string, dialect: Dialect) {
    this.dialect = dialect;
    this.#provider = name.slice(0, name.indexOf("/"));
    const family = dialect.noCacheHints ? undefined : familyOf(name);
    this.#takesCacheKey = family === "gpt";
    if (family === "claude") this.#cache = claudeCache;
    else if (family === "gpt" && marksOpenAICache(name)) this.#cache = openAICache;
    this.#opening = Buffer.from(`{"model":${wellFormedJson(name.slice(this.#provider.length + 1))},"messages":[`);
  }

  encode(request: WireRequest, streamed: boolean): Buffer[] {
    const parts = [request.system ? this.#openWithSystem(request.system) : this.#opening];
    const marks = this.#cache?.marksOf(request) ?? noMarks;
    let previous: SentMessage["role"] = "assistant";
    for (const message of request.messages) {
      if (this.dialect.alternateRoles && message.role === "user" && previous !== "assistant") parts.push(turnFiller);
      if (message.role === "user" && this.#needsParts(message)) parts.push(...this.#encodeParts(message, marks));
      else parts.push(marks.has(message) ? listItem(this.#wireMessage(message, true)) : this.#encodeMessage(message));
      previous = message.role;
    }
    if (!request.system && parts[1]) parts[1] = parts[1].subarray(1);
    const tools = encodeTools(request.tools);
    const settings = encodeSettings(request, this.dialect, {
      streamed,
      hasTools: tools.length > 0,
      cacheKey: this.#takesCacheKey ? request.cacheKey : undefined,
      options: request.providerOptions?.[this.#provider],
    });
    if (settings !== this.#closing.settings || tools !== this.#closing.tools)
      this.#closing = { settings, tools, bytes: Buffer.concat([listEnd, tools, Buffer.from(settings)]) };
    parts.push(this.#closing.bytes);
    return parts;
  }

  #openWithSystem(text: string): Buffer {
    let bytes = this.#systemPrompts.get(text);
    if (!bytes) {
      if (this.#systemPrompts.size === keptSystemPrompts) this.#systemPrompts.clear();
      bytes = Buffer.concat([this.#opening, listItem({ role: "system", content: this.#text(text, true) }).subarray(1)]);
      this.#systemPrompts.set(text, bytes);
    }
    return bytes;
  }

  /** Not every server takes a list of parts. Where a marker may fall between two, they must stay apart at every step. */
  #needsParts({ content }: SentUserMessage): boolean {
    if (content.some(({ type }) => type === "file")) return true;
    return this.#cache !== undefined && content.length > 1 && spokenParts(content).length > 1;
  }

  /** Part by part, so that a file is encoded once for all the steps and workers that send it. */
  #encodeParts(message: SentUserMessage, marks: CacheMarks): Buffer[] {
    const items = spokenParts(message.content).map((part, index, parts) => {
      const isMarked = marks.has(part) || (marks.has(message) && index === parts.length - 1);
      return (isMarked ? this.#encodeMarkedPart(part) : encodePart(part)).subarray(index === 0 ? 1 : 0);
    });
    return [partsOpening, ...items, partsEnd];
  }

  #wireMessage(message: SentMessage, isMarked: boolean): object {
    if (message.role === "assistant") return this.#wireAssistant(message);
    if (message.role === "user") return { role: "user", content: this.#text(orBlank(textIn(message)), isMarked) };
    const content = this.#text(textIn(message) || blank, isMarked);
    return { role: "tool", tool_call_id: this.#callId(message.callId), content };
  }

  #text(text: string, isMarked: boolean): unknown {
    return isMarked && this.#cache ? [{ type: "text", text, ...this.#cache.marker }] : text;
  }

  #wireAssistant(message: AssistantMessage): object {
    const { toolCalls } = message;
    const { alwaysReasoning, noReasoning, signCalls } = this.dialect;
    const replay = message.replay as ChatReplay | undefined;
    // Models that think in their text need it back between their calls, and not once they have answered.
    const text = toolCalls.length > 0 && replay?.preamble ? replay.preamble + message.text : message.text;
    const said = toolCalls.length === 0 ? orBlank(text) : text.trim() ? text : null;
    const thinking = noReasoning ? undefined : replay?.thinking;
    const wire = {
      role: "assistant",
      content: thinking ? [...thinking, ...(said ? [{ type: "text", text: said }] : [])] : said,
      reasoning_content: alwaysReasoning ? blank : undefined,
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
    return noReasoning || !replay?.fields ? wire : { ...wire, ...replay.fields };
  }

  #callId(id: string): string {
    return this.dialect.portableIds && !/^[a-z\d]{9}$/i.test(id) ? portableId(id) : id;
  }
}

function wirePart(part: SentPart): object {
  if (part.type === "text") return { type: "text", text: part.text };
  const url = `data:${part.mediaType};base64,${part.base64}`;
  if (part.mediaType.startsWith("image/")) return { type: "image_url", image_url: { url } };
  return { type: "file", file: { filename: part.name ?? `${part.id}.pdf`, file_data: url } };
}

/** With the comma that goes before it. */
function listItem(value: object): Buffer {
  return Buffer.from(`,${wellFormedJson(value)}`);
}
