import { readMail } from "../../store/control.ts";
import { firstInFeed } from "../../store/feed.ts";
import { findRun, readSpec } from "../../store/queries.ts";
import { refuse } from "../errors.ts";
import { ReplyReader } from "../replies/reader.ts";
import type { Reply } from "../replies/reply.ts";
import { clientId } from "../send.ts";
import type { Service } from "../service.ts";
import { assistantMessageOf, type UiMessage, userMessageOf } from "./ui-parts.ts";

/** Which turns to give, as a query spells it: the latest `limit` of those before the assistant message `before`. */
export interface HistoryQuery {
  limit?: string;
  before?: string;
}

export async function readHistory(service: Service, sessionId: string, query: HistoryQuery): Promise<UiMessage[]> {
  const { ports } = service;
  const messages: UiMessage[] = [];
  for (const reply of await readReplies(service, sessionId, query)) {
    const spec = await ports.node.store.read(readSpec, reply.id);
    if (spec && !spec.sent?.wakes) messages.push(await userMessageOf(ports, reply.id, spec));
    if (reply.outcome?.stopReason !== "completed") reply.showUnread(await ports.node.store.read(readMail, reply.id, 0));
    if (hasMessage(reply)) messages.push(assistantMessageOf(reply));
  }
  return messages;
}

function hasMessage(reply: Reply): boolean {
  return !!reply.outcome || assistantMessageOf(reply).parts.length > 0;
}

async function readReplies(service: Service, sessionId: string, query: HistoryQuery): Promise<Iterable<Reply>> {
  const { ports } = service;
  if (query.limit === undefined && query.before === undefined) {
    const reader = new ReplyReader(ports, sessionId, 0, () => true);
    await reader.catchUp();
    return reader.replies.values();
  }
  if (!/^[1-9]\d{0,8}$/.test(query.limit ?? "")) throw refuse(400, "limit must be a whole number of turns, from 1.");
  const before = query.before === undefined ? undefined : clientId(query.before, "before");
  if (before !== undefined && (await ports.node.store.read(findRun, before))?.sessionId !== sessionId)
    throw refuse(400, "before must be the id of an assistant message of this chat.");
  // A page reaches back to an assistant message, since its id is how the client asks for the next.
  for (let limit = Number(query.limit); ; limit *= 2) {
    const page = await readPage(service, sessionId, limit, before);
    if (page.length < limit || hasMessage(page[0] as Reply)) return page;
  }
}

async function readPage({ host, ports }: Service, sessionId: string, limit: number, before?: string): Promise<Reply[]> {
  const turns = await host.listRuns({ sessionId, kind: "turn", roots: true, before, limit });
  const ids = new Set(turns.map(({ runId }) => runId));
  let from = Infinity;
  for (const id of ids) from = Math.min(from, (await ports.node.store.read(firstInFeed, id)) ?? from);
  if (from === Infinity) return [];
  const reader = new ReplyReader(ports, sessionId, from, (id) => ids.has(id));
  await reader.catchUp(
    () => reader.replies.size === ids.size && [...reader.replies.values()].every((reply) => reply.isSettled),
  );
  return [...reader.replies.values()];
}
