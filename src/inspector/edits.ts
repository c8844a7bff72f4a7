import type { JournalEntry, ToolCall } from "../index.ts";

/** The calls of a run that may have changed something, in the order that they ended. */
export interface EditList {
  /** `input` is the JSON that the model wrote. */
  edits: { name: string; input: string }[];
  /** How many more did not fit. */
  omitted: number;
}

const mostChars = 1_000_000;

export function editsIn(journal: JournalEntry[]): EditList {
  const list: EditList = { edits: [], omitted: 0 };
  let calls: ToolCall[] = [];
  let room = mostChars;
  for (const entry of journal) {
    if (entry.type === "reply") calls = entry.message.toolCalls;
    const call = entry.type === "result" && entry.changed && !entry.isError && calls[entry.index];
    if (!call) continue;
    room -= call.arguments.length;
    if (room < 0) list.omitted++;
    else list.edits.push({ name: call.name, input: call.arguments });
  }
  return list;
}
