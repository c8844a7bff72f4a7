import type { JournalEntry } from "../core/entries.ts";
import { type Message, textParts } from "../core/messages.ts";
import type { Operation } from "../core/store.ts";
import { all } from "./sql.ts";

export function* readJournal(runId: string, offset = 0, limit = 2 ** 31 - 1): Operation<JournalEntry[]> {
  const rows = yield* all<{ body: string }>(
    "SELECT body FROM entries WHERE run_id = ? AND seq >= ? ORDER BY seq LIMIT ?",
    runId,
    offset,
    limit,
  );
  return rows.map((row) => inTodaysFormat(JSON.parse(row.body)));
}

function inTodaysFormat(entry: JournalEntry | { type: "approved"; at: number; index: number }): JournalEntry {
  if (entry.type === "approved") return { ...entry, type: "began" };
  if (entry.type === "start") entry.spec.history &&= entry.spec.history.map(withParts);
  if (entry.type === "result" && entry.code === "failed" && entry.text.includes(formatOneCutOff))
    entry.cutOff ??= "begun";
  return entry;
}

/** Format 1 marked a call that was cut off by these words alone. */
const formatOneCutOff = " was interrupted and may have taken effect. Check before you repeat it, or synthesize";

/** Format 1 stored the words of every message as `text`. */
function withParts(message: Message): Message {
  if (message.role === "assistant" || "content" in message) return message;
  const { text, ...rest } = message as Pick<Message, "role"> & { text: string };
  return { ...rest, content: textParts(text) } as Message;
}
