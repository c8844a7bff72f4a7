import { conversationIn } from "../core/session.ts";
import type { Operation } from "../core/store.ts";
import { countInbox, type InboxCounts } from "./inboxes.ts";
import { all, execute, lock, scopeTests } from "./sql.ts";

/** `done` is for an item that was carried out, and `closed` for one that was dropped. */
export type ChecklistStatus = "pending" | "in_progress" | "done" | "closed";

/** One item of a model's checklist. A closed one has a `note` that says why. */
export interface ChecklistItem {
  id: string;
  title: string;
  status: ChecklistStatus;
  note?: string;
}

/** `callKey` marks the call that made an item, so that the same call makes none when it is run again. */
export type StoredItem = ChecklistItem & { callKey: string };

export interface Checklist extends InboxCounts {
  items: StoredItem[];
}

export function* readChecklist(host: string, scope: string): Operation<Checklist> {
  const items: StoredItem[] = [];
  for (const [test, ...bounds] of scopeTests("scope", scope)) {
    const sql = `SELECT body FROM checklists WHERE host = ? AND ${test} ORDER BY scope, number`;
    for (const { body } of yield* all<{ body: string }>(sql, host, ...bounds)) items.push(JSON.parse(body));
  }
  return { items, ...(yield* countInbox(host, scope)) };
}

/** Stores the items that `edit` replaces or adds. It may throw a refusal, before anything is written. */
export function* editChecklist(
  host: string,
  scope: string,
  edit: (items: readonly StoredItem[]) => StoredItem[],
  now: number,
): Operation<Checklist> {
  yield* lock("checklist", host, scope);
  const before = yield* readChecklist(host, scope);
  const items = edit(before.items);
  for (const [number, item] of items.entries()) {
    if (item === before.items[number]) continue;
    yield* execute(
      `INSERT INTO checklists (host, scope, number, body) VALUES (?, ?, ?, ?)
       ON CONFLICT (host, scope, number) DO UPDATE SET body = excluded.body`,
      host,
      scope,
      number,
      JSON.stringify(item),
    );
  }
  if (conversationIn(scope))
    yield* execute(
      "UPDATE checklists SET edited_at = ? WHERE host = ? AND scope = ? AND number = 0",
      Math.floor(now),
      host,
      scope,
    );
  return { ...before, items };
}
