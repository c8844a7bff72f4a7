import { type FilePart, textIn } from "../core/messages.ts";
import { head } from "../core/text.ts";
import { results } from "../core/wording.ts";
import type { Prompt } from "./prompt.ts";
import type { Run } from "./run.ts";
import { bytesPerToken, estimateTokens, filesIn, fileTokens, usualBytesPerToken, usualShareOfFile } from "./size.ts";
import type { RunState } from "./state.ts";

/** Past this share of the window, results give way until `roomyShare` is left: rarely, since each time empties a cache. */
const crowdedShare = 0.85;
const roomyShare = 0.5;
/** Unread results are cut only until this much is left. */
const trimmedShare = 0.7;
/** A shorter result is hardly longer than its pointer. */
const shortestElided = 300;
/** No pointer is longer. */
export const pointerBytes = 110;

/** A tool's result, a delivery of outcomes or a message with files, at its place in the conversation. */
interface Result {
  position: number;
  text: string;
  /** How much of `text` may give way. A person's own words never do. */
  bytes: number;
  files: readonly FilePart[];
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
    this.system = run.system;
    this.messages = run.state.messages;
    this.tools = run.tools;
  }

  get measured(): Prompt["measured"] {
    return this.#run.state.measured;
  }

  async shrink(): Promise<boolean> {
    const run = this.#run;
    const all = resultsOf(run.state, 0);
    const half = (savingOf(all, 0) + all.reduce((sum, result) => sum + roomOfFiles(run, result), 0)) / 2;
    const left = half - (await elideOldest(run, half));
    // Results that the model has not read yet are cut only if the older ones are a small part of the trouble.
    return left < half / 2 || (await trimUnread(run, left, 0)) || left < half || dropUnreadFiles(run);
  }
}

export function nearsWindow({ route }: Run, prompt: Prompt): boolean {
  const window = route.info.contextWindow;
  return window !== undefined && estimateTokens(prompt, route.model) > window * crowdedShare;
}

export async function fitToWindow(run: Run, prompt: Prompt): Promise<void> {
  // Taken first, since the provider's own count does not outlast an elision.
  const estimate = estimateTokens(prompt, run.route.model);
  const over = (share: number): number => estimate - (run.route.info.contextWindow ?? Infinity) * share;
  const saved = (await elideOldest(run, over(roomyShare) * usualBytesPerToken)) / usualBytesPerToken;
  if (saved < over(crowdedShare)) await trimUnread(run, (over(trimmedShare) - saved) * bytesPerToken, 0);
}

/** The most that `trimUnread` can save, by a measure that never exceeds a text's bytes. */
export function spareIn(state: RunState, leastKept: number, measure: (text: string) => number): number {
  const unread = resultsOf(state, firstUnread(state)).filter(({ bytes }) => bytes > leastKept + pointerBytes);
  return savingOf(
    unread.map(({ text }) => ({ bytes: measure(text) })),
    leastKept,
  );
}

/** Cuts the longest unread results to one length, to save `bytes` if `leastKept` allows. False if it cut none. */
export async function trimUnread(run: Run, bytes: number, leastKept: number): Promise<boolean> {
  const unread = resultsOf(run.state, firstUnread(run.state));
  let kept = leastKept;
  for (let step = 2 ** 30; step >= 1; step /= 2) if (savingOf(unread, kept + step) >= Math.max(1, bytes)) kept += step;
  const longest = unread.filter((result) => result.bytes > kept + pointerBytes);
  await replace(run, longest, async (result) => {
    const { read } = new TextEncoder().encodeInto(result.text, new Uint8Array(kept));
    return results.trimmed(head(result.text, read), await bank(run, result));
  });
  return longest.length > 0;
}

/** Swaps the oldest results and files that the model has read for pointers, until `bytes` are saved. Gives how many were. */
async function elideOldest(run: Run, bytes: number): Promise<number> {
  const isLong = (result: Result): boolean => result.bytes >= shortestElided;
  const oldest: Result[] = [];
  let saved = 0;
  for (const result of resultsOf(run.state, 0, firstUnread(run.state))) {
    if (saved >= bytes || (!isLong(result) && result.files.length === 0)) continue;
    oldest.push(result);
    saved += roomOfFiles(run, result) + (isLong(result) ? result.bytes - pointerBytes : 0);
  }
  await replace(run, oldest, async (result) =>
    isLong(result) ? results.elided(await bank(run, result)) : result.text,
  );
  return saved;
}

/** Only those that tools gave: an answer about a person's file that the model never saw would be worthless. */
async function dropUnreadFiles(run: Run): Promise<boolean> {
  const { state } = run;
  const unread = resultsOf(state, firstUnread(state));
  const fromTools = unread.filter(
    ({ position, files }) => files.length > 0 && state.messages[position]?.role === "tool",
  );
  await replace(run, fromTools, async ({ text }) => text);
  return fromTools.length > 0;
}

/** A result that gives way loses its files too, and keeps their ids. */
async function replace(run: Run, old: Result[], standIn: (result: Result) => Promise<string>): Promise<void> {
  if (old.length === 0) return;
  const pointers = old.map(async (result): Promise<[number, string]> => {
    const lines = [await standIn(result), ...result.files.map(({ id }) => results.elided(id))];
    return [result.position, lines.filter(Boolean).join("\n")];
  });
  run.record({ type: "elision", at: run.clock.now(), pointers: await Promise.all(pointers) });
}

/** A result may give way more than once, and is shorter each time. */
function bank(run: Run, { position, text, bytes }: Result): Promise<string> {
  return run.bank(`m${position}.${bytes}`, text);
}

/** In bytes of text that would take as much of the window. */
function roomOfFiles({ route }: Run, { files }: Result): number {
  return fileTokens(files, route.model) * usualShareOfFile * usualBytesPerToken;
}

function firstUnread({ messages }: RunState): number {
  return messages.findLastIndex((message) => message.role === "assistant") + 1;
}

function resultsOf({ messages, deliveries }: RunState, start: number, end?: number): Result[] {
  return messages.slice(start, end).flatMap((message, index) => {
    const position = start + index;
    const isResult = message.role === "tool" || deliveries.includes(position);
    const files = filesIn(message);
    if (!isResult && files.length === 0) return [];
    const text = textIn(message);
    return [{ position, text, bytes: isResult ? Buffer.byteLength(text) : 0, files }];
  });
}

function savingOf(all: readonly Pick<Result, "bytes">[], kept: number): number {
  return all.reduce((sum, { bytes }) => sum + Math.max(0, bytes - kept - pointerBytes), 0);
}
