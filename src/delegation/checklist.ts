import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import { limits } from "../core/limits.ts";
import { descriptions, refusals } from "../core/wording.ts";
import { type Caller, callIdOf, writeFor } from "../runs/caller.ts";
import type { BuiltInTool } from "../runs/catalog.ts";
import {
  type Checklist,
  type ChecklistItem,
  type ChecklistStatus,
  editChecklist,
  readChecklist,
  type StoredItem,
} from "../store/checklists.ts";
import { fields, text } from "./tools.ts";

export interface ChecklistToolResult {
  items: ChecklistItem[];
  counts: Record<ChecklistStatus, number>;
  delegatesPending: number;
  delegatesReady: number;
}

const shortText = { ...text, maxLength: limits.checklistTextChars };

function resultOf({ items, pending, ready }: Checklist): ChecklistToolResult {
  const counts = { pending: 0, in_progress: 0, done: 0, closed: 0 };
  for (const { status } of items) counts[status]++;
  return {
    items: items.map(({ callKey: _callKey, ...item }) => item),
    counts,
    delegatesPending: pending,
    delegatesReady: ready,
  };
}

export async function checklistOf({ runtime, scope }: Caller): Promise<ChecklistToolResult> {
  return resultOf(await runtime.store.read(readChecklist, runtime.host, scope));
}

async function edit(
  caller: Caller,
  change: (items: readonly StoredItem[]) => StoredItem[],
): Promise<ChecklistToolResult> {
  return resultOf(await writeFor(caller, editChecklist, caller.runtime.host, caller.scope, change));
}

export const checklistTools: Record<string, BuiltInTool> = {
  tasks_create: {
    description: descriptions.tasks_create,
    inputSchema: fields({ titles: { type: "array", items: shortText, minItems: 1 } }, "titles"),
    bookkeeping: true,
    run: ({ titles }: { titles: string[] }, caller) =>
      edit(caller, (items) => {
        const callKey = callIdOf(caller);
        if (items.some((item) => item.callKey === callKey)) return [...items];
        if (titles.some((title) => !title.trim())) throw invalid(refusals.blankTitle);
        if (items.length + titles.length > limits.checklistItems)
          throw invalid(refusals.checklistFull(limits.checklistItems));
        const added = titles.map(
          (title, index): StoredItem => ({
            id: `t${items.length + index + 1}`,
            title: title.trim(),
            status: "pending",
            callKey,
          }),
        );
        return [...items, ...added];
      }),
  },
  tasks_update: {
    description: descriptions.tasks_update,
    inputSchema: fields(
      { id: text, status: { ...text, enum: ["pending", "in_progress", "done", "closed"] }, note: shortText },
      "id",
      "status",
    ),
    bookkeeping: true,
    run: ({ id, status, note }: Omit<ChecklistItem, "title">, caller) =>
      edit(caller, (items) => {
        if (!items.some((item) => item.id === id))
          throw new LegateError("not-found", refusals.notFound("checklist item", id));
        if (status === "closed" && !note?.trim()) throw invalid(refusals.closedNeedsNote);
        return items.map((item) => (item.id === id ? { ...item, status, ...(note && { note }) } : item));
      }),
  },
  tasks_list: {
    description: descriptions.tasks_list,
    inputSchema: fields({}),
    bookkeeping: true,
    run: (_input, caller) => checklistOf(caller),
  },
};
