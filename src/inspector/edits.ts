import type { JournalEntry, Operator, ToolCall } from "../index.ts";
import { type Excerpt, excerptOf } from "./conversation.ts";

/** The calls of a run that may have changed something, in the order that they ended. */
export interface EditList {
  /** `input` is the JSON that the model wrote. */
  edits: { name: string; input: string }[];
  /** How many more did not fit. */
  omitted: number;
  /** All that it and its workers changed, commands included, if the repository has that on record. */
  diff?: Excerpt;
  /** Why the repository could not give `diff`. */
  whyNoDiff?: string;
}

const mostChars = 1_000_000;

export async function readEdits(operator: Operator, root: string, runId: string): Promise<EditList> {
  const list = editsIn(await operator.readJournal(runId));
  const { diffRun } = await import("../workspace/index.ts");
  try {
    const diff = await diffRun(root, runId);
    return diff ? { ...list, diff: excerptOf(diff, mostChars) } : list;
  } catch (error) {
    // The calls come from the journal, and need no git.
    return { ...list, whyNoDiff: (error as Error).message };
  }
}

function editsIn(journal: JournalEntry[]): EditList {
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
