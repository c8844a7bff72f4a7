import type { JournalEntry, NoteKind, Timed } from "../core/entries.ts";
import type { Message } from "../core/messages.ts";
import { type ExportedCall, type ExportedMessage, startOfNew } from "../core/recording.ts";
import type { Usage } from "../core/usage.ts";
import type { RunState } from "../loop/state.ts";
import type { StoredFiles } from "./files.ts";

const optionalNotes = new Set<NoteKind>(["steering", "wrap-up"]);

/** Folds a journal into `state` as its run did, and notes at each model call what the conversation had gained. */
export async function callsOf(
  state: RunState,
  entries: JournalEntry[],
  origin: number,
  files: StoredFiles,
): Promise<ExportedCall[]> {
  const calls: ExportedCall[] = [];
  const optional = new Set<Message | undefined>();
  const exported = async (message: Message): Promise<ExportedMessage> => ({
    role: message.role,
    text: await files.spell(message),
    toolName: message.role === "tool" ? message.toolName : undefined,
    optional: optional.has(message) || undefined,
  });
  const sent = (): Promise<ExportedMessage[]> => {
    const isFirst = calls.length === 0;
    const start = isFirst && state.spec.kind === "turn" ? 0 : startOfNew(state.messages, isFirst);
    return Promise.all(state.messages.slice(start).map(exported));
  };
  const add = ({ usage, startedAt, durationMs }: Timed & { usage: Usage }, call: Partial<ExportedCall>): unknown =>
    calls.push({
      reply: { text: "", toolCalls: [], finishReason: "stop" },
      ...call,
      usage: { input: usage.input, output: usage.output, cachedInput: usage.cachedInput },
      from: startedAt - origin,
      to: startedAt + durationMs - origin,
    });

  for (const [index, entry] of entries.entries()) {
    const next = entries[index + 1];
    if (entry.type === "reply") {
      const { text, toolCalls } = entry.message;
      add(entry, { sent: await sent(), reply: { text, toolCalls, finishReason: entry.finishReason } });
    } else if (entry.type === "fault" && next?.type === "outcome" && next.outcome.stopReason !== "budget") {
      add(entry, { sent: await sent(), unanswered: { error: next.outcome.error } });
    } else if (entry.type === "draft" || (entry.type === "summary" && !entry.messages)) {
      add(entry, { reply: { text: entry.text ?? "", toolCalls: [], finishReason: "stop" } });
    }
    state.apply(entry);
    if (entry.type === "note" && optionalNotes.has(entry.kind)) optional.add(state.messages.at(-1));
  }
  return calls;
}
