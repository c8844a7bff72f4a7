import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import { limits } from "../core/limits.ts";
import { descriptions, refusals } from "../core/wording.ts";
import { type Caller, callIdOf, reachOf, writeFor } from "../runs/base/caller.ts";
import type { BuiltInTool } from "../runs/bindings/toolbox.ts";
import {
  type Checklist,
  type ChecklistItem,
  type ChecklistStatus,
  editChecklist,
  readChecklist,
  type StoredItem,
} from "../store/checklists.ts";
import { fields, text } from "./fields.ts";

/** A checklist, with the counts of the background workers that belong to the same conversation. */
export interface ChecklistToolResult {
  items: ChecklistItem[];
  counts: Record<ChecklistStatus, number>;
  delegatesPending: number;
  delegatesReady: number;
  /** How many items of a long list are left out of `items`. */
  omitted?: number;
}

/** A model pays for a list again with each edit, so a longer one is cut to what was edited and what comes next. */
const longestEchoed = 20;
const upcomingShown = 5;

const shortText = { ...text, maxLength: limits.checklistTextChars };

function resultOf({ items, pending, ready }: Checklist, shown = items): ChecklistToolResult {
  const counts = { pending: 0, in_progress: 0, done: 0, closed: 0 };
  for (const { status } of items) counts[status]++;
  return {
    items: shown.map(({ callKey: _callKey, ...item }) => item),
    counts,
    delegatesPending: pending,
    delegatesReady: ready,
    ...(shown.length < items.length && { omitted: items.length - shown.length }),
  };
}

export async function checklistOf(caller: Caller): Promise<ChecklistToolResult> {
  return resultOf(await caller.node.store.read(readChecklist, caller.node.host, reachOf(caller)));
}

async function edit(
  caller: Caller,
  isEdited: (item: StoredItem) => boolean,
  change: (items: readonly StoredItem[]) => StoredItem[],
): Promise<ChecklistToolResult> {
  const list = await writeFor(caller, editChecklist, caller.node.host, caller.scope, change, caller.node.clock.now());
  if (list.items.length <= longestEchoed) return resultOf(list);
  const open = list.items.filter(({ status }) => status === "pending" || status === "in_progress");
  const upcoming = open.slice(0, upcomingShown);
  const shown = list.items.filter((item) => isEdited(item) || upcoming.includes(item));
  return resultOf(list, shown);
}

export const checklistTools: Record<string, BuiltInTool> = {
  tasks_create: {
    description: descriptions.tasks_create,
    inputSchema: fields({ titles: { type: "array", items: shortText, minItems: 1 } }, "titles"),
    bookkeeping: true,
    rarelyForWorkers: true,
    leads: true,
    follows: true,
    run({ titles }: { titles: string[] }, caller) {
      const callKey = callIdOf(caller);
      const isAdded = (item: StoredItem): boolean => item.callKey === callKey;
      return edit(caller, isAdded, (items) => {
        if (items.some(isAdded)) return [...items];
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
      });
    },
  },
  tasks_update: {
    description: descriptions.tasks_update,
    inputSchema: fields(
      { id: text, status: { ...text, enum: ["pending", "in_progress", "done", "closed"] }, note: shortText },
      "id",
      "status",
    ),
    bookkeeping: true,
    rarelyForWorkers: true,
    leads: true,
    follows: true,
    run({ id, status, note }: Omit<ChecklistItem, "title">, caller) {
      const isMeant = (item: StoredItem): boolean => item.id === id;
      return edit(caller, isMeant, (items) => {
        if (!items.some(isMeant)) throw new LegateError("not-found", refusals.notFound("checklist item", id));
        if (status === "closed" && !note?.trim()) throw invalid(refusals.closedNeedsNote);
        return items.map((item) => (isMeant(item) ? { ...item, status, ...(note && { note }) } : item));
      });
    },
  },
  tasks_list: {
    description: descriptions.tasks_list,
    inputSchema: fields({}),
    bookkeeping: true,
    rarelyForWorkers: true,
    follows: true,
    run: (_input, caller) => checklistOf(caller),
  },
};
