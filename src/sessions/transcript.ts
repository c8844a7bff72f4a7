import { type JournalEntry, type NoteKind, type ReplyEntry, specIn } from "../core/entries.ts";
import { type Message, userMessage } from "../core/messages.ts";
import type { Operation } from "../core/store.ts";
import { RunState } from "../loop/state.ts";
import { fold } from "../runs/execute/folds.ts";
import { sliceArtifact } from "../store/artifacts.ts";
import { readMail } from "../store/control.ts";
import { readJournal } from "../store/entries.ts";
import { readHead } from "../store/turn-order.ts";

export interface StoredTurn {
  runId: string;
  entries: JournalEntry[];
  /** All that was sent to steer it, read or not. */
  mail: string[];
}

/** The journals of a session's conversation, oldest first, with each result that was banked made whole again. */
export function* readTurns(host: string, session: string): Operation<StoredTurn[]> {
  const turns: StoredTurn[] = [];
  for (let runId = (yield* readHead(host, session)).previous?.runId; runId; ) {
    const entries: JournalEntry[] = yield* readJournal(runId);
    if (entries.length === 0) break;
    for (const entry of entries)
      if (entry.type === "result" && entry.artifactId)
        entry.text = (yield* sliceArtifact(entry.artifactId))?.text ?? entry.text;
    turns.push({ runId, entries, mail: yield* readMail(runId, 0) });
    runId = specIn(entries).after;
  }
  return turns.reverse();
}

/** What was said in one turn, as it was said: without the runtime's own notes, and before anything gave way to make room. */
export function messagesOf({ entries, mail }: StoredTurn): Message[] {
  const said: JournalEntry[] = [];
  const content = entries.findLast((entry) => entry.type === "outcome")?.outcome.content;
  const noteAt = (index: number): NoteKind | undefined =>
    entries[index]?.type === "note" ? entries[index].kind : undefined;
  for (const [index, entry] of entries.entries()) {
    const cause = noteAt(index + 1);
    if (noteAt(index) === "not-shown" && cause !== "steering") {
      // An answer that a hook sent back was never given. One that came too early was, if the turn's content has it.
      const at = said.findLastIndex(({ type }) => type === "reply");
      const { text } = (said[at] as ReplyEntry).message;
      if (cause === "retry" || content?.startsWith(text) === false) said.splice(at, 1);
    }
    if (isSaid(entry)) said.push(entry);
  }
  const { state } = fold(said);
  // As a later turn would see it, a call that is still open has a result that says so.
  const later = new RunState({ ...state.spec, history: undefined });
  later.inherit(state, {});
  return [...later.messages.slice(state.spec.sent?.wakes ? 1 : 0, -1), ...mail.slice(state.mailRead).map(userMessage)];
}

function isSaid(entry: JournalEntry): boolean {
  if (entry.type === "note") return entry.kind === "steering";
  if (entry.type === "reply") return entry.finishReason !== "unmade-call";
  return entry.type !== "elision" && entry.type !== "summary" && entry.type !== "base";
}
