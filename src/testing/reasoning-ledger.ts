import { keepNewest } from "../core/keep-newest.ts";
import { head } from "../core/text.ts";
import type { ReturnedReasoning } from "./request.ts";
import type { ScriptedRequest } from "./script.ts";

const rememberedReplies = 20_000;

/** Remembers the reasoning and signatures that went out with tool calls, to check that they come back unchanged. */
export class ReasoningLedger {
  /** A list, because a script may give the same call id to several conversations. */
  readonly #sent = new Map<string, ReturnedReasoning[]>();

  remember(request: ScriptedRequest, callId: string, replay: ReturnedReasoning): void {
    const key = replyKey(request, request.step, callId);
    const others = this.#sent.get(key) ?? [];
    if (!others.some((other) => !missingField(other, replay))) this.#sent.set(key, [...others, replay]);
    keepNewest(this.#sent, rememberedReplies);
  }

  fault(request: ScriptedRequest): string | undefined {
    if (this.#sent.size === 0) return undefined;
    const replies = request.messages.filter((message) => message.role === "assistant");
    for (const [step, { toolCalls, replay }] of replies.entries()) {
      const callId = toolCalls[0]?.id;
      const sent = callId ? this.#sent.get(replyKey(request, step, callId)) : undefined;
      const missing = sent?.map((fields) => missingField(fields, (replay ?? {}) as ReturnedReasoning));
      if (missing?.every(Boolean)) return `The ${missing[0]} sent with the tool call "${callId}" was not passed back.`;
    }
    return undefined;
  }
}

function replyKey({ model, task }: ScriptedRequest, step: number, callId: string): string {
  return JSON.stringify([model, step, callId, task.length, head(task, 200)]);
}

function missingField(sent: ReturnedReasoning, returned: ReturnedReasoning): string | undefined {
  if (sent.reasoning && sent.reasoning !== returned.reasoning) return "reasoning content";
  if (sent.thoughtSignature && sent.thoughtSignature !== returned.thoughtSignature) return "thought signature";
  return undefined;
}
