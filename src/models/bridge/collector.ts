import type {
  LanguageModelV3Content,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3Usage,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import type { AssistantMessage, ToolCall } from "../../core/messages.ts";
import type { ModelReply, ModelRequest, TokenUsage } from "../../core/model.ts";
import { assignCallIds } from "../history.ts";
import type { Replay } from "../replays.ts";

type Metadata = SharedV3ProviderMetadata | undefined;

export interface BridgeReplay extends Replay {
  wire: "bridge";
  /** The reply's parts in order. Text and calls are in the message already, so only their places are kept. */
  parts: ({ metadata?: Metadata } & (
    | { type: "reasoning"; text: string }
    | { type: "text"; length: number }
    | { type: "call" }
  ))[];
}

export interface Ending {
  finishReason: LanguageModelV3FinishReason;
  usage: LanguageModelV3Usage | undefined;
}

interface Block {
  type: "text" | "reasoning" | "call";
  text: string;
  metadata: Metadata;
}

/** Builds a reply from an AI SDK model's content, or from the parts of its stream. */
export class Collector {
  /** The characters taken so far. */
  size = 0;
  readonly #onDelta: ModelRequest["onDelta"];
  readonly #blocks: Block[] = [];
  readonly #calls: ToolCall[] = [];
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
      case "tool-call": {
        // The provider has run such a tool itself, and the answer is in its text.
        if (part.providerExecuted) break;
        const text = typeof part.input === "string" ? part.input : JSON.stringify(part.input ?? {});
        this.size += text.length;
        this.#calls.push({ id: part.toolCallId, name: part.toolName, arguments: text });
        this.#blocks.push({ type: "call", text: "", metadata: part.providerMetadata });
      }
    }
  }

  reply(model: string, ending: Ending): ModelReply {
    assignCallIds(this.#calls);
    let text = "";
    for (const block of this.#blocks) if (block.type === "text") text += block.text;
    const message: AssistantMessage = { role: "assistant", text, toolCalls: this.#calls };
    if (this.#blocks.some(({ type, metadata }) => metadata || type === "reasoning")) {
      message.replay = { wire: "bridge", model, parts: this.#blocks.map(replayPart) } satisfies BridgeReplay;
    }
    const { unified } = ending.finishReason;
    const finishReason = unified === "length" || unified === "content-filter" ? unified : "stop";
    const usage = readUsage(ending.usage);
    return usage ? { message, finishReason, usage } : { message, finishReason };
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
    this.#onDelta?.(type, text);
  }
}

function kindOf(part: { type: string }): "text" | "reasoning" {
  return part.type.startsWith("text") ? "text" : "reasoning";
}

function replayPart({ type, text, metadata }: Block): BridgeReplay["parts"][number] {
  const part = type === "reasoning" ? { type, text } : type === "text" ? { type, length: text.length } : { type };
  return metadata ? { ...part, metadata } : part;
}

function readUsage(usage: LanguageModelV3Usage | undefined): TokenUsage | undefined {
  const input = usage?.inputTokens?.total ?? 0;
  const output = usage?.outputTokens?.total ?? 0;
  if (!(input + output > 0)) return undefined;
  const cachedInput = usage?.inputTokens?.cacheRead ?? 0;
  const cacheWrite = usage?.inputTokens?.cacheWrite;
  return cacheWrite ? { input, output, cachedInput, cacheWrite } : { input, output, cachedInput };
}
