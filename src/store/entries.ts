import { baseIn, type JournalEntry } from "../core/entries.ts";
import { type Message, textParts } from "../core/messages.ts";
import { type Outcome, type RunSpec, unrecordedSources } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { all } from "./sql.ts";
import { wholeSpec } from "./start-entry.ts";

export function* readJournal(runId: string, offset = 0, limit = 2 ** 31 - 1): Operation<JournalEntry[]> {
  const rows = yield* all<{ body: string }>(
    "SELECT body FROM entries WHERE run_id = ? AND seq >= ? ORDER BY seq LIMIT ?",
    runId,
    offset,
    limit,
  );
  const entries = rows.map((row) => parseEntry(row.body));
  for (const entry of entries) {
    if (entry.type === "outcome" && !(yield* restoreContent(entry.outcome, entries, offset))) return [];
  }
  return entries;
}

/**
 * An outcome whose content is the text of a reply is stored with that reply's place instead. This puts the text back.
 * `atHand` is its journal from `offset` on, if that has been read. False if the run has been deleted meanwhile.
 */
export function* restoreContent(outcome: Outcome, atHand: JournalEntry[] = [], offset = 0): Operation<boolean> {
  const place: unknown = outcome.content;
  if (typeof place !== "number") return true;
  const reply = atHand[place - offset] ?? (yield* readJournal(outcome.runId, place, 1))[0];
  if (reply?.type !== "reply") return false;
  outcome.content = reply.message.text;
  return true;
}

/** The outcome in an entry's body. Undefined if its run has been deleted meanwhile. */
export function* outcomeIn<Kind extends Outcome>(body: string): Operation<Kind | undefined> {
  const { outcome } = JSON.parse(body);
  return (yield* restoreContent(outcome)) ? outcome : undefined;
}

/** An outcome is whole only after `restoreContent`. */
export function parseEntry(body: string): JournalEntry {
  return inTodaysFormat(JSON.parse(body));
}

function inTodaysFormat(entry: JournalEntry | { type: "approved"; at: number; index: number }): JournalEntry {
  if (entry.type === "approved") return { ...entry, type: "began" };
  if (entry.type === "start") entry.spec = entry.spec.models ? wholeSpec(entry.spec) : fromFormatOne(entry.spec);
  if (entry.type === "result" && entry.code === "failed" && entry.text.includes(formatOneCutOff))
    entry.cutOff ??= "begun";
  return entry;
}

/** Format 1 marked a call that was cut off by these words alone. */
const formatOneCutOff = " was interrupted and may have taken effect. Check before you repeat it, or synthesize";

function fromFormatOne({ registered, overriddenKey, ...spec }: RunSpec & FormatOneFields): RunSpec {
  return {
    ...spec,
    conversation: spec.turnId,
    unpartitioned: true,
    agentKey: registered ? spec.agentId : undefined,
    agents: registered ? [spec.agentId] : [],
    history: spec.history?.map(withParts),
    models: [{ name: spec.model, source: formatOneSource(spec) }],
    hostContext: spec.liveKeys && { keys: overriddenKey ? [] : spec.liveKeys },
  };
}

interface FormatOneFields {
  registered?: boolean;
  overriddenKey?: string;
}

/** A run had a home if anything of it was a live object. Where nothing else was, that is its model. */
function formatOneSource({ home, liveKeys, extraction }: RunSpec): string | undefined {
  if (!home) return undefined;
  return liveKeys || extraction ? unrecordedSources.objectOrName : unrecordedSources.object;
}

/** Format 1 stored the words of every message as `text`. */
function withParts(message: Message): Message {
  if (message.role === "assistant" || "content" in message) return message;
  const { text, ...rest } = message as Pick<Message, "role"> & { text: string };
  return { ...rest, content: textParts(text) } as Message;
}

/** The journals that make the conversation which `entries` go on from, oldest first. */
export function* readBases(entries: readonly JournalEntry[]): Operation<JournalEntry[][]> {
  const journals: JournalEntry[][] = [];
  for (let base = baseIn(entries); base; ) {
    const earlier = yield* readJournal(base.runId, 0, base.entries);
    if (earlier.length === 0) break;
    journals.push(earlier);
    base = baseIn(earlier);
  }
  return journals.reverse();
}
