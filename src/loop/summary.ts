// The older part of a conversation gives way to a summary. Its whole text is banked, behind a pointer.
import { Halt } from "../core/abort.ts";
import { type Message, textIn, userMessage } from "../core/messages.ts";
import { ModelError } from "../core/model.ts";
import { clip } from "../core/text.ts";
import { noUsage } from "../core/usage.ts";
import { callModel } from "./call-model.ts";
import { firstUnread } from "./pointers.ts";
import type { Prompt } from "./prompt.ts";
import type { Run } from "./run.ts";
import { bytesPerToken, estimateTokens } from "./size.ts";
import type { RunState } from "./state.ts";
import { passagesIn, pointersIn, summaryWords } from "./transcript.ts";

/** Shares of the room: the least that is worth a summary, the latest messages that stay, and the summary itself. */
const shares = { older: 0.3, tail: 0.2, summary: 0.12 };
/** Words that the model has yet to read stay whole up to this share. */
const unreadShare = 0.5;
/** The share of the window that one call of the summariser reads. */
const chunkShare = 0.7;
const mostSummaryTokens = 4000;
const leastRoom = 200;
const leastChunkBytes = 500;

export interface SummaryPlan {
  window: number;
  /** The tokens that the system prompt, the tools and the run's task leave. */
  room: number;
  /** The first message that stays. */
  start: number;
  /** The place of the run's own task, or -1. */
  taskAt: number;
  /** About the tokens that it frees. */
  saving: number;
}

/** Undefined if the older part is too small for a summary to help. */
export function planSummary({ state, route }: Run, { system, tools }: Prompt, window: number): SummaryPlan | undefined {
  const { messages, deliveries } = state;
  const sizes = messages.map((message) => estimateTokens({ system: "", tools: [], messages: [message] }, route.model));
  const task = taskOf(state);
  const taskAt = messages.findLastIndex((message) => message.role === "user" && textIn(message) === task);
  const room = window - estimateTokens({ system, tools, messages: [] }, route.model) - (sizes[taskAt] ?? 0);
  if (room < leastRoom) return undefined;
  if (taskAt >= 0) sizes[taskAt] = 0;

  const unreadAt = firstUnread(state);
  const weightOf = (at: number): number => {
    const size = sizes[at] as number;
    if (at < unreadAt) return size;
    // An unread result that is too long is cut to a pointer instead.
    return messages[at]?.role === "tool" || deliveries.includes(at) ? 0 : size * (shares.tail / unreadShare);
  };
  let start = messages.length;
  for (let at = start - 1, tail = 0; at >= 0; at--) {
    tail += weightOf(at);
    if (tail > room * shares.tail) break;
    // A result cannot be parted from its call.
    if (messages[at]?.role !== "tool") start = at;
  }
  const older = sizes.slice(0, start).reduce((sum, size) => sum + size, 0);
  return older < room * shares.older
    ? undefined
    : { window, room, start, taskAt, saving: older - summaryTokensIn(room) };
}

/**
 * False if the conversation is as it was. A summary that is made `early` may fail, and the run goes on without it. One
 * that is `needed` throws what stopped it, and makes do with an excerpt where the model gives no words.
 */
export async function summarise(run: Run, plan: SummaryPlan, when: "early" | "needed"): Promise<boolean> {
  const { state, clock } = run;
  const { start, taskAt, room } = plan;
  const older = state.messages.slice(0, start).map(passagesIn);
  const lines = older.map((passages) => passages.join(""));
  let summary: string | undefined;
  try {
    summary = await write(run, plan, lines, when);
  } catch (thrown) {
    const mayGoOn = when === "early" && !run.signal.aborted && (thrown instanceof ModelError || thrown instanceof Halt);
    if (!mayGoOn) throw thrown;
  }
  if (summary === undefined) return false;

  const shown = clipToBytes(summary, summaryTokensIn(room) * bytesPerToken);
  const whole = [...older, ...(shown === summary ? [] : [[summary]])]
    .flatMap((passages) => ["\n\n", ...passages])
    .slice(1);
  const artifactId = await run.bank(`s${state.position}`, whole, await run.findPlaces(whole));
  const pointers = pointersIn(whole.join("")).slice(-Math.min(40, Math.ceil(room / 500)));
  const text = summaryWords.inPlace(shown, artifactId, pointers, await run.openWork());
  if (Buffer.byteLength(text) / bytesPerToken > plan.saving + summaryTokensIn(room) / 2) return false;

  const task = taskAt >= start ? [] : [state.messages[taskAt] ?? userMessage(taskOf(state))];
  // Read only now, since mail may have come meanwhile.
  const messages: Message[] = [...task, userMessage(text), ...state.messages.slice(start)];
  run.record({
    type: "summary",
    messages,
    position: state.position,
    usage: noUsage(),
    startedAt: clock.now(),
    durationMs: 0,
  });
  return true;
}

/** Reads as many messages at a time as fit, each time with the summary so far. Undefined if an early one got no words. */
async function write(
  run: Run,
  plan: SummaryPlan,
  lines: string[],
  when: "early" | "needed",
): Promise<string | undefined> {
  const most = summaryTokensIn(plan.room);
  let chunkBytes = plan.window * chunkShare * bytesPerToken;
  let summary = "";
  for (let from = 0; from < lines.length; ) {
    const soFar = clipToBytes(summary, most * bytesPerToken);
    const messages: Message[] = [];
    let chunk: string[] = [];
    const fill = (): void => {
      chunk = chunkOf(lines, from, chunkBytes);
      messages[0] = userMessage(summaryWords.request(soFar, chunk));
    };
    const shrink = async (): Promise<boolean> => {
      chunkBytes = Math.min(chunkBytes, Buffer.byteLength(chunk.join(""))) / 2;
      fill();
      return chunkBytes >= leastChunkBytes;
    };
    fill();
    const system = summaryWords.system(Math.ceil(most / 2.5));
    const { message, finishReason, usage, model, startedAt, durationMs } = await callModel(run, {
      kind: "summary",
      system,
      tools: [],
      messages,
      shrink,
    });
    run.record({ type: "summary", text: message.text, usage, model, startedAt, durationMs });
    if (finishReason === "budget") throw Halt.for("budget");

    const words = finishReason === "content-filter" ? "" : message.text.trim();
    if (!words && when === "early") return undefined;
    summary = words || [soFar, ...chunk].filter(Boolean).join("\n\n");
    from += chunk.length;
  }
  return summary;
}

/** At least one message. One that is too long by itself shows only its ends. */
function chunkOf(lines: readonly string[], from: number, bytes: number): string[] {
  const chunk = [clipToBytes(lines[from] as string, bytes)];
  let size = Buffer.byteLength(chunk[0] as string);
  for (const line of lines.slice(from + 1)) {
    size += Buffer.byteLength(line);
    if (size > bytes) break;
    chunk.push(line);
  }
  return chunk;
}

/** Keeps the start and the end. */
function clipToBytes(text: string, bytes: number): string {
  const size = Buffer.byteLength(text);
  if (size <= bytes) return text;
  const half = Math.max(1, Math.floor((text.length * bytes) / size / 2));
  return clip(text, half) + text.slice(-half).toWellFormed();
}

function summaryTokensIn(room: number): number {
  return Math.min(mostSummaryTokens, room * shares.summary);
}

function taskOf({ spec }: RunState): string {
  return spec.input ? textIn({ role: "user", content: spec.input }) : spec.task;
}
