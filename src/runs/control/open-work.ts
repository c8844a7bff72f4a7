import { scopeOf } from "../../core/session.ts";
import { notes } from "../../core/wording.ts";
import { readChecklist } from "../../store/checklists.ts";
import { unreadWorkers } from "../../store/inboxes.ts";
import type { LiveRun } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";

const mostListed = 100;

/** What a run has under way, in words for its model. */
export async function openWorkOf({ store }: HostNode, { id, host, spec }: LiveRun): Promise<string> {
  const scope = scopeOf(id, spec);
  const [workers, { items }] = await Promise.all([
    store.read(unreadWorkers, host, scope, mostListed),
    store.read(readChecklist, host, scope),
  ]);
  const isOpen = ({ status }: { status: string }): boolean => status === "pending" || status === "in_progress";
  const listed = items.length > mostListed ? items.filter(isOpen).slice(0, mostListed) : items;
  return notes.openWork(
    workers.map(({ workerId, label, landed }) => `${workerId} (${landed === null ? "at work" : "ready"}): ${label}`),
    listed.map(({ id, status, title }) => `${id} (${status}): ${title}`),
  );
}
