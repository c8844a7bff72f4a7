import { textIn } from "../core/messages.ts";
import { head } from "../core/text.ts";
import { results } from "../core/wording.ts";
import type { Prompt } from "./prompt.ts";
import type { Run } from "./run.ts";
import { bytesPerToken, estimateTokens, sizeOf } from "./size.ts";
import type { RunState } from "./state.ts";

/** Past this share of the window, results give way until `roomyShare` is left: rarely, since each time empties a cache. */
const crowdedShare = 0.85;
const roomyShare = 0.5;
/** Unread results are cut only until this much is left. */
const trimmedShare = 0.7;
const usualBytesPerToken = 4;
/** A shorter result is hardly longer than its pointer. */
const shortestElided = 300;
/** No pointer is longer. */
export const pointerBytes = 110;

/** A tool's result or a delivery of outcomes, at its place in the conversation. */
interface Result {
  position: number;
  text: string;
  bytes: number;
}

/**
 * The run's own conversation, as it stands whenever it is read. A class, since V8 puts a literal's getter, and all that
 * it holds, in its old generation.
 */
export class Conversation implements Prompt {
  readonly system: Prompt["system"];
  readonly messages: Prompt["messages"];
  readonly tools: Prompt["tools"];
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
    this.system = run.state.spec.system;
    this.messages = run.state.messages;
    this.tools = run.tools;
  }

  get measured(): Prompt["measured"] {
    return this.#run.state.measured;
  }

  async shrink(): Promise<boolean> {
    const run = this.#run;
    const half = savingOf(resultsOf(run.state, 0), 0) / 2;
    const left = half - (await elideOldest(run, half));
    // Results that the model has not read yet are cut only if the older ones are a small part of the trouble.
    return left < half / 2 || (await trimUnread(run, left, 0)) || left < half;
  }
}

export function nearsWindow({ route }: Run, prompt: Prompt): boolean {
  const window = route.info.contextWindow;
  return window !== undefined && estimateTokens(sizeOf(prompt)) > window * crowdedShare;
}

export async function fitToWindow(run: Run, prompt: Prompt): Promise<void> {
  // Taken first, since the provider's own count does not outlast an elision.
  const estimate = estimateTokens(sizeOf(prompt));
  const over = (share: number): number => estimate - (run.route.info.contextWindow ?? Infinity) * share;
  const saved = (await elideOldest(run, over(roomyShare) * usualBytesPerToken)) / usualBytesPerToken;
  if (saved < over(crowdedShare)) await trimUnread(run, (over(trimmedShare) - saved) * bytesPerToken, 0);
}

/** The most bytes that `trimUnread` can save. */
export function spareBytes(state: RunState, leastKept: number): number {
  return savingOf(resultsOf(state, firstUnread(state)), leastKept);
}

/** Cuts the longest unread results to one length, to save `bytes` if `leastKept` allows. False if it cut none. */
export async function trimUnread(run: Run, bytes: number, leastKept: number): Promise<boolean> {
  const unread = resultsOf(run.state, firstUnread(run.state));
  let kept = leastKept;
  for (let step = 2 ** 30; step >= 1; step /= 2) if (savingOf(unread, kept + step) >= Math.max(1, bytes)) kept += step;
  const longest = unread.filter((result) => result.bytes > kept + pointerBytes);
  await replace(run, longest, (artifactId, text) => {
    const { read } = new TextEncoder().encodeInto(text, new Uint8Array(kept));
    return results.trimmed(head(text, read), artifactId);
  });
  return longest.length > 0;
}

/** Swaps the oldest results that the model has read for pointers, until `bytes` are saved. Gives how many were. */
async function elideOldest(run: Run, bytes: number): Promise<number> {
  const oldest: Result[] = [];
  let saved = 0;
  for (const result of resultsOf(run.state, 0, firstUnread(run.state))) {
    if (saved >= bytes || result.bytes < shortestElided) continue;
    oldest.push(result);
    saved += result.bytes - pointerBytes;
  }
  await replace(run, oldest, results.elided);
  return saved;
}

async function replace(run: Run, old: Result[], standIn: (artifactId: string, text: string) => string): Promise<void> {
  if (old.length === 0) return;
  const banking = old.map(async ({ position, text, bytes }): Promise<[number, string]> => {
    // A result may give way more than once, and is shorter each time.
    return [position, standIn(await run.bank(`m${position}.${bytes}`, text), text)];
  });
  run.record({ type: "elision", at: run.clock.now(), pointers: await Promise.all(banking) });
}

function firstUnread({ messages }: RunState): number {
  return messages.findLastIndex((message) => message.role === "assistant") + 1;
}

function resultsOf({ messages, deliveries }: RunState, start: number, end?: number): Result[] {
  return messages.slice(start, end).flatMap((message, index) => {
    const position = start + index;
    if (message.role !== "tool" && !deliveries.includes(position)) return [];
    const text = textIn(message);
    return [{ position, text, bytes: Buffer.byteLength(text) }];
  });
}

function savingOf(all: readonly Result[], kept: number): number {
  return all.reduce((sum, { bytes }) => sum + Math.max(0, bytes - kept - pointerBytes), 0);
}
