import type {
  LanguageModelV3Content,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolCall,
} from "@ai-sdk/provider";
import { type Answer, chunksOf } from "./answer.ts";

const prose = ["reasoning", "text"] as const;

export function generateResult(answer: Answer): LanguageModelV3GenerateResult {
  const content: LanguageModelV3Content[] = prose.flatMap((type) => (answer[type] ? { type, text: answer[type] } : []));
  return { content: [...content, ...callParts(answer)], ...ending(answer), warnings: [] };
}

export function* streamParts(answer: Answer): Generator<LanguageModelV3StreamPart> {
  for (const id of prose) {
    if (!answer[id]) continue;
    yield { type: `${id}-start`, id };
    for (const delta of chunksOf(answer[id], answer.chunkChars)) yield { type: `${id}-delta`, id, delta };
    yield { type: `${id}-end`, id };
  }
  for (const call of callParts(answer)) {
    const id = call.toolCallId;
    yield { type: "tool-input-start", id, toolName: call.toolName };
    for (const delta of chunksOf(call.input, answer.chunkChars)) yield { type: "tool-input-delta", id, delta };
    yield { type: "tool-input-end", id };
    yield call;
  }
  yield { type: "finish", ...ending(answer) };
}

function callParts({ toolCalls, thoughtSignature }: Answer): LanguageModelV3ToolCall[] {
  return toolCalls.map((call, index) => ({
    type: "tool-call",
    toolCallId: call.id,
    toolName: call.name,
    input: call.arguments,
    ...(index === 0 && thoughtSignature && { providerMetadata: { scripted: { thoughtSignature } } }),
  }));
}

function ending(answer: Answer): Pick<LanguageModelV3GenerateResult, "finishReason" | "usage"> {
  const unified = answer.finishReason === "stop" && answer.toolCalls.length > 0 ? "tool-calls" : answer.finishReason;
  const usage = answer.reportsUsage ? answer.usage : undefined;
  return {
    finishReason: { unified, raw: unified },
    usage: {
      inputTokens: {
        total: usage?.input,
        noCache: usage && usage.input - usage.cachedInput - (usage.cacheWrite ?? 0),
        cacheRead: usage?.cachedInput,
        cacheWrite: usage?.cacheWrite,
      },
      outputTokens: { total: usage?.output, text: undefined, reasoning: undefined },
      raw: usage?.costUsd === undefined ? undefined : { cost: usage.costUsd },
    },
  };
}
