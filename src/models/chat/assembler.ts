import type { AssistantMessage, Source } from "../../core/messages.ts";
import type { ModelReply, ModelRequest } from "../../core/model.ts";
import { finishReasonOf, translatedEndingOf } from "../endings.ts";
import { assignCallIds } from "../history.ts";
import type { Replay } from "../replays.ts";
import { reportedCost } from "../reported-cost.ts";
import { addSource } from "../sources.ts";
import { CallJoiner } from "./calls.ts";
import { readUsage } from "./usage.ts";
import type { ReasoningDetail, WireCall, WireMessage, WirePart, WireResponse, WireUsage } from "./wire.ts";

export interface ChatReplay extends Replay {
  wire: "chat";
  /** Fields of the message, under the names that they came by. */
  fields?: Pick<WireMessage, "reasoning_content" | "reasoning" | "reasoning_details" | "extra_content">;
  /** Mistral's reasoning, which is part of the content. */
  thinking?: WirePart[];
  /** Each call's `extra_content`, by position. */
  calls?: unknown[];
}

/** Builds a reply from the events of a stream. A response that was not streamed is a stream of one. */
export class Assembler {
  /** The finish reason in the server's own word, once it has come. */
  finish: string | undefined;

  readonly #model: string;
  readonly #listener: ModelRequest["onDelta"];
  /** The listener, while the reply comes in pieces. */
  #onDelta: ModelRequest["onDelta"];
  /** OpenRouter gives the word of the provider behind it too. */
  #nativeFinish: string | undefined;
  #sources: Source[] | undefined;
  #joiner: CallJoiner | undefined;
  #text = "";
  #refused = false;
  #usage: WireUsage | undefined;
  #replay: ChatReplay | undefined;

  constructor(model: string, onDelta: ModelRequest["onDelta"]) {
    this.#model = model;
    this.#listener = onDelta;
  }

  get isEmpty(): boolean {
    return this.#text === "" && !this.#joiner;
  }

  get stopsInMidSentence(): boolean {
    return !this.#joiner && /\S \S.*[\p{L},] ?$/u.test(this.#text.slice(-80));
  }

  get finishWord(): string | undefined {
    return this.#nativeFinish ?? this.finish;
  }

  add(response: WireResponse): void {
    this.#usage = response.usage ?? response.x_groq?.usage ?? this.#usage;
    const choice = response.choices?.[0];
    if (!choice) return;
    if (choice.finish_reason) this.finish = choice.finish_reason;
    if (choice.native_finish_reason) this.#nativeFinish = choice.native_finish_reason;
    this.#onDelta = choice.delta ? this.#listener : undefined;
    const message = choice.delta ?? choice.message;
    if (!message) return;

    this.#addReasoning(message);
    if (typeof message.content === "string") this.#addText(message.content);
    else if (message.content) for (const part of message.content) this.#addPart(part);
    if (message.refusal) this.#addPart({ refusal: message.refusal });
    if (message.tool_calls) for (const call of message.tool_calls) this.#addCall(call, !choice.delta);
    if (message.annotations) for (const { url_citation } of message.annotations) this.#addCitation(url_citation ?? {});
  }

  /** Undefined unless it has a known good ending. */
  reply(): ModelReply | undefined {
    const ending = this.#refused ? "content-filter" : translatedEndingOf(this.finish ?? "stop", this.#nativeFinish);
    if (!ending) return undefined;
    const toolCalls = this.#joiner?.calls ?? [];
    assignCallIds(toolCalls);
    const message: AssistantMessage = { role: "assistant", text: this.#text, toolCalls };
    if (this.#sources) message.sources = this.#sources;
    if (this.#replay) message.replay = this.#replay;
    const finishReason = finishReasonOf(ending, toolCalls.length > 0);
    return { message, finishReason, usage: this.#usage && readUsage(this.#usage), costUsd: reportedCost(this.#usage) };
  }

  #addCitation({ url, title }: { url?: unknown; title?: unknown }): void {
    if (typeof url !== "string") return;
    this.#sources ??= [];
    addSource(this.#sources, {
      type: "source",
      sourceType: "url",
      id: url,
      url,
      ...(typeof title === "string" && { title }),
    });
  }

  #addText(text: string): void {
    if (!text) return;
    this.#text += text;
    this.#onDelta?.("text", text);
  }

  #addPart(part: WirePart): void {
    if (part.refusal) this.#refused = true;
    if (!part.thinking) {
      this.#addText(part.refusal ?? part.text ?? "");
      return;
    }
    const thought = typeof part.thinking === "string" ? part.thinking : part.thinking.map(({ text }) => text).join("");
    const replay = this.#kept();
    const before = (replay.thinking?.[0]?.thinking as WirePart[] | undefined)?.[0]?.text ?? "";
    replay.thinking = [{ ...replay.thinking?.[0], ...part, thinking: [{ type: "text", text: before + thought }] }];
    if (thought) this.#onDelta?.("reasoning", thought);
  }

  #addReasoning({ reasoning_content, reasoning, reasoning_details, extra_content }: WireMessage): void {
    // DeepSeek wants its field back even when it was empty.
    if (typeof reasoning_content === "string") {
      const fields = this.#keptFields();
      fields.reasoning_content = (fields.reasoning_content ?? "") + reasoning_content;
    }
    if (reasoning && typeof reasoning === "string") {
      const fields = this.#keptFields();
      fields.reasoning = (fields.reasoning ?? "") + reasoning;
    }
    if (extra_content) this.#keptFields().extra_content = extra_content;
    let detailed = "";
    if (reasoning_details) {
      for (const detail of reasoning_details) {
        const fields = this.#keptFields();
        fields.reasoning_details ??= [];
        addDetail(fields.reasoning_details, detail);
        detailed += detail.text ?? detail.summary ?? "";
      }
    }
    // A server that fills several of the fields says the same in each.
    const thought = reasoning_content || reasoning || detailed;
    if (thought && typeof thought === "string") this.#onDelta?.("reasoning", thought);
  }

  #addCall(piece: WireCall, whole: boolean): void {
    this.#joiner ??= new CallJoiner();
    const position = this.#joiner.add(piece, whole);
    if (piece.extra_content) {
      const replay = this.#kept();
      replay.calls ??= [];
      while (replay.calls.length < position) replay.calls.push(null);
      replay.calls[position] = piece.extra_content;
    }
  }

  #kept(): ChatReplay {
    this.#replay ??= { wire: "chat", model: this.#model };
    return this.#replay;
  }

  #keptFields(): NonNullable<ChatReplay["fields"]> {
    const replay = this.#kept();
    replay.fields ??= {};
    return replay.fields;
  }
}

/** OpenRouter streams one block of reasoning as many details. Its signature, which comes last, covers their whole text. */
function addDetail(details: ReasoningDetail[], detail: ReasoningDetail): void {
  const last = details.at(-1);
  const field = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" ? "summary" : undefined;
  if (!field || !last || last.type !== detail.type || last.index !== detail.index || last.signature) {
    details.push(detail);
    return;
  }
  const joined = (last[field] ?? "") + (detail[field] ?? "");
  for (const [name, value] of Object.entries(detail)) last[name] ||= value;
  last[field] = joined;
}
