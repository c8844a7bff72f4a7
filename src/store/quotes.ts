// An artifact points to the texts that journals hold, and does not copy them. Part of the store's format.
import type { JournalEntry, Places } from "../core/entries.ts";
import type { Base } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { parseEntry } from "./entries.ts";
import { allIn, longestList } from "./lists.ts";
import { all } from "./sql.ts";

/** A shorter text is cheaper to copy than to look up. */
export const shortestQuoted = 200;

interface Row {
  seq: number;
  body: string;
}

function textOf(entry: JournalEntry): string {
  if (entry.type === "start") return entry.spec.task;
  if (entry.type === "reply") return entry.message.text;
  return entry.type === "result" || entry.type === "note" ? entry.text : "";
}

/** The texts at these places of a run's journal. */
export function* textsAt(runId: string, seqs: readonly number[]): Operation<Map<number, string>> {
  const rows = yield* allIn<Row>(seqs, "SELECT seq, body FROM entries WHERE run_id = ? AND seq IN (...)", runId);
  return new Map(rows.map(({ seq, body }) => [seq, textOf(parseEntry(body))]));
}

/** Looks for these texts in a run's conversation, from its end. What a model still sees is seldom two summaries back. */
export function* findPlaces(runId: string, texts: readonly string[]): Operation<Places> {
  const sought = new Set(texts.filter((text) => text.length >= shortestQuoted));
  const places = new Map<string, ReturnType<Places>>();
  let unread: Base | undefined = { runId, entries: 2 ** 31 - 1 };
  let base: Base | undefined;
  for (let summaries = 0; unread && sought.size > 0 && summaries < 2; ) {
    const sql = "SELECT seq, body FROM entries WHERE run_id = ? AND seq < ? ORDER BY seq DESC LIMIT ?";
    const rows: Row[] = yield* all(sql, unread.runId, unread.entries, longestList);
    for (const { seq, body } of rows) {
      const entry = parseEntry(body);
      if (sought.delete(textOf(entry))) places.set(textOf(entry), { seq, runId: unread.runId });
      if (entry.type === "summary" && entry.messages) summaries++;
      else if (entry.type === "base") base = entry.base;
      else if (entry.type === "start") base ??= entry.spec.base;
    }
    const reached = rows.at(-1)?.seq ?? 0;
    if (reached > 0) unread = { runId: unread.runId, entries: reached };
    else [unread, base] = [base, undefined];
  }
  return (text) => places.get(text);
}
