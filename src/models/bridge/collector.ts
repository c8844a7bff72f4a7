import type {
  LanguageModelV3Content,
  LanguageModelV3GenerateResult,
  LanguageModelV3Source,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolCallPart,
  LanguageModelV3ToolResultPart,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import { parseJson } from "../../core/json.ts";
import type { AssistantMessage, Source, ToolCall } from "../../core/messages.ts";
import type { ModelReply, ModelRequest } from "../../core/model.ts";
import { finishReasonOf, translatedEndingOf } from "../endings.ts";
import { assignCallIds } from "../history.ts";
import type { Replay } from "../replays.ts";
import { addSource } from "../sources.ts";
import { readCost, readUsage } from "./usage.ts";

type Metadata = SharedV3ProviderMetadata | undefined;
/** A call of a tool that the provider ran itself, or its result. */
type HostedPart = LanguageModelV3ToolCallPart | LanguageModelV3ToolResultPart;

export interface BridgeReplay extends Replay {
  wire: "bridge";
  /** The reply's parts in order. Text and calls are in the message already, so only their places are kept. */
  parts?: ({ metadata?: Metadata } & (
    | { type: "reasoning"; text: string }
    | { type: "commentary"; text: string }
    | { type: "text"; length: number }
    | { type: "call" }
    | { type: "hosted"; part: HostedPart }
  ))[];
}

export type Finish = Pick<LanguageModelV3GenerateResult, "finishReason" | "usage" | "providerMetadata">;

interface Block {
  type: "text" | "reasoning" | "call" | "hosted";
  text: string;
  metadata: Metadata;
  hosted?: HostedPart;
}

/** Builds a reply from an AI SDK model's content, or from the parts of its stream. */
export class Collector {
  /** The characters taken so far. */
  size = 0;
  readonly #onDelta: ModelRequest["onDelta"];
  readonly #blocks: Block[] = [];
  readonly #calls: ToolCall[] = [];
  readonly #sources: Source[] = [];
  readonly #open = { text: new Map<string, Block>(), reasoning: new Map<string, Block>() };

  constructor(onDelta: ModelRequest["onDelta"]) {
    this.#onDelta = onDelta;
  }

  add(part: LanguageModelV3Content | LanguageModelV3StreamPart): void {
    switch (part.type) {
      case "text":
      case "reasoning":
        this.size += part.text.length;
        this.#blocks.push({ type: part.type, text: part.text, metadata: part.providerMetadata });
        break;
      case "text-start":
      case "reasoning-start":
        this.#open[kindOf(part)].delete(part.id);
        this.#extend(kindOf(part), part.id, "", part.providerMetadata);
        break;
      case "text-delta":
      case "reasoning-delta":
        this.#extend(kindOf(part), part.id, part.delta, part.providerMetadata);
        break;
      case "text-end":
      case "reasoning-end":
        this.#extend(kindOf(part), part.id, "", part.providerMetadata);
        break;
      case "source":
        addSource(this.#sources, sourceOf(part));
        break;
      case "tool-result":
        if (!part.preliminary) {
          const output = { type: part.isError ? "error-json" : "json", value: part.result } as const;
          this.#addHosted({ type: "tool-result", toolCallId: part.toolCallId, toolName: part.toolName, output }, part);
        }
        break;
      case "tool-call": {
        const { toolCallId, toolName, providerExecuted } = part;
        const text = typeof part.input === "string" ? part.input : JSON.stringify(part.input ?? {});
        if (providerExecuted) {
          const input = parseJson(text) ?? {};
          this.#addHosted({ type: "tool-call", toolCallId, toolName, input, providerExecuted }, part);
          break;
        }
        this.size += text.length;
        this.#calls.push({ id: toolCallId, name: toolName, arguments: text });
        this.#blocks.push({ type: "call", text: "", metadata: part.providerMetadata });
      }
    }
  }

  /** Undefined unless it has a known good ending. */
  reply(model: string, { finishReason, usage, providerMetadata }: Finish): ModelReply | undefined {
    const ending = translatedEndingOf(finishReason.unified, finishReason.raw);
    if (!ending) return undefined;
    assignCallIds(this.#calls);
    const blocks = this.#blocks;
    let text = "";
    for (const block of blocks) if (block.type === "text" && !isCommentary(block)) text += block.text;
    const message: AssistantMessage = { role: "assistant", text, toolCalls: this.#calls };
    if (this.#sources.length > 0) message.sources = this.#sources;
    if (
      ending === "paused" ||
      blocks.some(({ type, metadata }) => metadata || type === "reasoning" || type === "hosted")
    ) {
      message.replay = { wire: "bridge", model, parts: blocks.map(replayPart) } satisfies BridgeReplay;
    }
    const ranItsOwn = ending === "calls" && blocks.some(({ hosted }) => hosted);
    return {
      message,
      finishReason: finishReasonOf(ending, this.#calls.length > 0 || ranItsOwn),
      usage: readUsage(usage),
      costUsd: readCost(usage, providerMetadata),
    };
  }

  #addHosted(hosted: HostedPart, { providerMetadata }: { providerMetadata?: Metadata }): void {
    this.size += JSON.stringify(hosted).length;
    this.#blocks.push({ type: "hosted", text: "", metadata: providerMetadata, hosted });
  }

  #extend(type: "text" | "reasoning", id: string, text: string, metadata: Metadata): void {
    let block = this.#open[type].get(id);
    if (!block) {
      block = { type, text: "", metadata };
      this.#open[type].set(id, block);
      this.#blocks.push(block);
    } else if (metadata) {
      const merged = { ...block.metadata };
      for (const [provider, fields] of Object.entries(metadata)) merged[provider] = { ...merged[provider], ...fields };
      block.metadata = merged;
    }
    if (!text) return;
    block.text += text;
    this.size += text.length;
    this.#onDelta?.(isCommentary(block) ? "reasoning" : type, text);
  }
}

function kindOf(part: { type: string }): "text" | "reasoning" {
  return part.type.startsWith("text") ? "text" : "reasoning";
}

/** OpenAI's models say what they are about to do in messages of their own, which are no part of the answer. */
function isCommentary({ metadata }: Block): boolean {
  for (const provider in metadata) if (metadata[provider]?.phase === "commentary") return true;
  return false;
}

function replayPart(block: Block): NonNullable<BridgeReplay["parts"]>[number] {
  const { type, text, metadata, hosted } = block;
  const kept = metadata && { metadata };
  if (hosted) return { type: "hosted", part: hosted, ...kept };
  if (type === "reasoning") return { type, text, ...kept };
  if (type !== "text") return { type: "call", ...kept };
  return isCommentary(block) ? { type: "commentary", text, ...kept } : { type, length: text.length, ...kept };
}

function sourceOf({ providerMetadata: _, ...source }: LanguageModelV3Source): Source {
  return source;
}
