// Results and files give way to pointers, through which a model can read them again.

import type { Places } from "../core/entries.ts";
import { type FilePart, filesIn, textIn } from "../core/messages.ts";
import { head } from "../core/text.ts";
import { results } from "../core/wording.ts";
import type { Run } from "./run.ts";
import { fileTokens, usualBytesPerToken, usualShareOfFile } from "./size.ts";
import type { RunState } from "./state.ts";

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

/** The bytes that would be saved if every result and file gave way. */
export function savableBytes(run: Run): number {
  const all = resultsOf(run.state, 0);
  return savingOf(all, 0) + all.reduce((sum, result) => sum + roomOfFiles(run, result), 0);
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
export async function elideOldest(run: Run, bytes: number): Promise<number> {
  const isLong = (result: Result): boolean => result.bytes >= shortestElided;
  const oldest: Result[] = [];
  let saved = 0;
  for (const result of resultsOf(run.state, 0, firstUnread(run.state))) {
    if (saved >= bytes || (!isLong(result) && result.files.length === 0)) continue;
    oldest.push(result);
    saved += roomOfFiles(run, result) + (isLong(result) ? result.bytes - pointerBytes : 0);
  }
  const places = await run.findPlaces(oldest.map(({ text }) => text));
  await replace(run, oldest, async (result) =>
    isLong(result) ? results.elided(await bank(run, result, places)) : result.text,
  );
  return saved;
}

/** Only those that tools gave: an answer about a person's file that the model never saw would be worthless. */
export async function dropUnreadFiles(run: Run): Promise<boolean> {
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
function bank(run: Run, { position, text, bytes }: Result, places?: Places): Promise<string> {
  return run.bank(`m${position + run.state.position - run.state.messages.length}.${bytes}`, text, places);
}

/** In bytes of text that would take as much of the window. */
function roomOfFiles({ route }: Run, { files }: Result): number {
  return fileTokens(files, route.model) * usualShareOfFile * usualBytesPerToken;
}

export function firstUnread({ messages }: RunState): number {
  return messages.findLastIndex((message) => message.role === "assistant") + 1;
}

function resultsOf({ messages, deliveries }: RunState, start: number, end?: number): Result[] {
  return messages.slice(start, end).flatMap((message, index) => {
    const position = start + index;
    const isResult = message.role === "tool" || deliveries.includes(position);
    const files = filesIn([message]);
    if (!isResult && files.length === 0) return [];
    const text = textIn(message);
    return [{ position, text, bytes: isResult ? Buffer.byteLength(text) : 0, files }];
  });
}

function savingOf(all: readonly Pick<Result, "bytes">[], kept: number): number {
  return all.reduce((sum, { bytes }) => sum + Math.max(0, bytes - kept - pointerBytes), 0);
}
