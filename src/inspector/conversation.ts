import {
  type FilePart,
  type JournalEntry,
  type Operator,
  type Part,
  reasoningIn,
  type ToolCall,
  textIn,
  type Usage,
} from "../index.ts";

export interface Excerpt {
  text: string;
  /** How many characters were left off its end. */
  omitted: number;
}

/** One thing that was said or done. An entry of the journal gives none, one or several. */
export interface ConversationItem extends Partial<Excerpt> {
  role: "system" | "user" | "assistant" | "reasoning" | "call" | "result" | "note" | "error" | "event";
  title: string;
  at?: number;
  durationMs?: number;
  usage?: Usage;
  files?: FilePart[];
  /** Why a call was refused, or `failed`, `cut off` or `never ran`. */
  code?: string;
  /** The run that a call waited for. */
  runId?: string;
  /** Where the whole of a long result is. */
  artifactId?: string;
}

/** A stretch of a run's journal, as a person reads it. */
export interface ConversationPage {
  /** `cut` says that the entry holds more than its items show. */
  entries: { offset: number; items: ConversationItem[]; cut: boolean }[];
  offset: number;
  limit: number;
  total: number;
}

const entriesPerPage = 50;
const itemsPerEntry = 25;
const excerptChars = 2000;

export function excerptOf(whole: string, most = excerptChars): Excerpt {
  const text = whole.length > most ? whole.slice(0, most).replace(/\p{Cs}$/u, "") : whole;
  return { text, omitted: whole.length - text.length };
}

/** A page of excerpts, or with `whole`, the one entry at `offset` in full. */
export async function readConversation(
  operator: Operator,
  runId: string,
  place: number | "last",
  whole: boolean,
): Promise<ConversationPage> {
  const { replyOffsets, journalLength } = await operator.runTimeline(runId);
  const limit = whole ? 1 : entriesPerPage;
  const offset = place === "last" ? Math.max(0, journalLength - limit) : place;
  const journal = await operator.readJournal(runId, { offset, limit });
  // The results that open a page answer a reply on an earlier one.
  const replyOffset = replyOffsets.findLast((replyOffset) => replyOffset < offset);
  let [reply] = replyOffset ? await operator.readJournal(runId, { offset: replyOffset, limit: 1 }) : [];
  const entries = journal.map((entry, index) => {
    if (entry.type === "reply") reply = entry;
    const all = itemsOf(entry, reply?.type === "reply" ? reply.message.toolCalls : []);
    // The task comes after the history, and matters more.
    const few = entry.type === "start" ? all.slice(-itemsPerEntry) : all.slice(0, itemsPerEntry);
    const items = whole ? all : few.map((item) => ({ ...item, ...excerptOf(item.text ?? "") }));
    return { offset: offset + index, items, cut: items.length < all.length || items.some((item) => item.omitted) };
  });
  return { entries, offset, limit, total: Math.max(journalLength, journal.length && offset + journal.length) };
}

/** The tool context stays out, since applications keep credentials there. */
function itemsOf(entry: JournalEntry, calls: ToolCall[]): ConversationItem[] {
  const timing = "at" in entry ? { at: entry.at } : { at: entry.startedAt, durationMs: entry.durationMs };
  switch (entry.type) {
    case "start": {
      const { system, history = [], task, input } = entry.spec;
      const earlier = history.map(
        (message): ConversationItem => ({
          role: "system",
          title: `Earlier: ${message.role}`,
          text: textIn(message),
          files: filesOf("content" in message ? message.content : []),
        }),
      );
      if (entry.spec.base)
        earlier.push({ role: "event", title: "Goes on from an earlier conversation", runId: entry.spec.base.runId });
      if (system) earlier.unshift({ role: "system", title: "Instructions", text: system });
      return [...earlier, { role: "user", title: "Task", text: task, files: filesOf(input), ...timing }];
    }
    case "reply": {
      const { message, model = "Model", usage } = entry;
      // An address is shown and never linked, since a model's tool chose it.
      const sources = message.sources?.map((source) => `${source.title ?? ""} ${"url" in source ? source.url : ""}`);
      const items: ConversationItem[] = [
        { role: "reasoning", title: "Reasoning", text: reasoningIn(message) },
        { role: "assistant", title: model, text: message.text, usage, ...timing },
        { role: "system", title: "Sources", text: sources?.join("\n") },
        ...message.toolCalls.map(
          ({ name, arguments: text }): ConversationItem => ({ role: "call", title: name, text }),
        ),
      ];
      return items.filter(({ role, text }) => text || role === "assistant" || role === "call");
    }
    case "summary":
      return [
        entry.messages
          ? { role: "note", title: "A summary took the place of older messages", text: summaryIn(entry), ...timing }
          : { role: "event", title: "Summarising", usage: entry.usage, ...timing },
      ];
    case "revision":
      return [{ role: "note", title: "A hook replaced the answer", text: entry.text, ...timing }];
    case "result": {
      const { index, text, isError, cutOff, artifactId, waited } = entry;
      const code = cutOff ? { begun: "cut off", unbegun: "never ran" }[cutOff] : (entry.code ?? (isError && "failed"));
      return [
        {
          role: "result",
          title: calls[index]?.name ?? "",
          text,
          files: filesOf(entry.files),
          code,
          artifactId,
          runId: waited?.runId,
          ...timing,
        },
      ];
    }
    case "draft":
      return [{ role: "assistant", title: "Extraction", text: entry.text, usage: entry.usage, ...timing }];
    case "fault":
      return [
        {
          role: "error",
          title: `Request failed${entry.model ? ` on ${entry.model}` : ""}`,
          text: entry.error,
          ...timing,
        },
      ];
    case "note":
      return [{ role: "note", title: `Note: ${entry.kind}`, text: entry.text, ...timing }];
    case "leg":
      return [{ role: "event", title: entry.resumed ? "Taken up again" : "Started", ...timing }];
    case "held":
      return [{ role: "event", title: `Held: ${entry.reason}`, ...timing }];
    case "began":
      return [{ role: "event", title: `Began ${calls[entry.index]?.name}`, ...timing }];
    case "elision":
      return [{ role: "event", title: `${entry.pointers.length} old results gave way to pointers`, ...timing }];
    case "outcome": {
      const { status, stopReason } = entry.outcome;
      return [{ role: "event", title: `${status === "in_progress" ? "Paused" : "Ended"}: ${stopReason}`, ...timing }];
    }
    default:
      return [];
  }
}

/** What opens the conversation after a summary: the summary itself, and the run's task beside it. */
export function summaryIn(entry: JournalEntry | undefined): string {
  const messages = entry?.type === "summary" ? (entry.messages ?? []) : [];
  const end = messages.findIndex(({ role }) => role !== "user");
  return messages
    .slice(0, end < 0 ? 2 : Math.min(end, 2))
    .map(textIn)
    .join("\n\n");
}

function filesOf(parts: readonly Part[] = []): FilePart[] | undefined {
  const files = parts.filter((part) => part.type === "file");
  return files.length > 0 ? files : undefined;
}
