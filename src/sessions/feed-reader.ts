import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import type { EventBody, LegateEvent } from "../core/events.ts";
import type { ToolCall } from "../core/messages.ts";
import { until } from "../runs/base/until.ts";
import type { RecoveryPorts } from "../runs/recovery/ports.ts";
import { recoverRuns } from "../runs/recovery/recover.ts";
import { executionOf } from "../runs/tools/step-call.ts";
import { type FeedRow, readFeed, replyBefore } from "../store/feed.ts";
import { accountOf } from "../store/sessions.ts";
import { livingOwners, topics } from "../store/sql.ts";
import { openInSession } from "../store/turn-order.ts";

/** An event of a session. Pass its `cursor` as `after`, on any node, to go on from it. */
export type SessionEvent = LegateEvent & {
  cursor: string;
  /** The turn, or other run, at the root of its tree. */
  treeId: string;
};

/** A reader holds no more than this many rows, however far behind it is. */
export const pageSize = 64;
/** After this long a silence, a reader looks whether a process has died. */
const idleMs = 2000;

/** A row of the feed, and how many of its events have been read. */
export interface FeedPosition {
  seq: number;
  read: number;
}

export function positionOf(cursor: string | undefined): FeedPosition {
  const [, seq, read] = /^(\d{1,15})\.(\d{1,6})$/.exec(cursor ?? "0.0") ?? [];
  if (!seq) throw invalid("`after` must be the cursor of one of this session's events.");
  return { seq: Number(seq), read: Number(read) };
}

/** Gives a session's events from a position on, and then waits for more. It ends when `signal` aborts or the host is disposed. */
export async function* readEvents(
  ports: RecoveryPorts,
  sessionId: string,
  from: FeedPosition,
  signal?: AbortSignal,
): AsyncGenerator<SessionEvent, void> {
  const { node } = ports;
  const openCalls = new Map<string, readonly ToolCall[]>();
  let next = from.seq;
  try {
    const owner = await node.store.read(accountOf, node.host, sessionId);
    for (;;) {
      const rows = await awaitPage(ports, sessionId, next, signal);
      // The session was erased, and its id may be another account's by now.
      if ((await node.store.read(accountOf, node.host, sessionId)) !== owner) return;
      for (const row of rows) {
        const { seq, runId, treeId, parentRunId, agentId, depth } = row;
        const source = { runId, parentRunId: parentRunId ?? undefined, agentId, sessionId, depth, treeId };
        for (const [index, body] of (await eventsOf(ports, row, openCalls)).entries()) {
          if (signal?.aborted) return;
          if (seq > from.seq || index >= from.read) yield { ...source, ...body, cursor: `${seq}.${index + 1}` };
        }
        next = seq + 1;
      }
    }
  } catch (error) {
    if (!signal?.aborted && !LegateError.is(error, "disposed")) throw error;
  }
}

/** The feed's rows from `from` on, as soon as there are any. There are none after a silence, which may be given a length. */
export async function awaitPage(
  ports: RecoveryPorts,
  sessionId: string,
  from: number,
  signal: AbortSignal | undefined,
  timeoutMs = idleMs,
): Promise<FeedRow[]> {
  const { node } = ports;
  const check = async (late: boolean): Promise<FeedRow[] | undefined> => {
    const page = await node.store.read(readFeed, node.host, sessionId, from, pageSize);
    return page.length > 0 || late ? page : undefined;
  };
  const rows = await until({ node, signal }, { topic: topics.feed(node.host, sessionId), timeoutMs, check });
  if (rows.length === 0 && timeoutMs >= idleMs) await recoverSession(ports, sessionId);
  return rows;
}

/** Takes over the session's runs whose process is gone, since its readers may be all who still care. */
export async function recoverSession(ports: RecoveryPorts, sessionId: string): Promise<void> {
  const { store, host, named, closing } = ports.node;
  if (!named || closing) return;
  const open = await store.read(openInSession, host, sessionId);
  const living = await store.read(livingOwners, open);
  await Promise.all(open.map(({ runId, owner }) => living.has(owner) || recoverRuns(ports, runId)));
}

async function eventsOf(
  { node }: RecoveryPorts,
  row: FeedRow,
  openCalls: Map<string, readonly ToolCall[]>,
): Promise<EventBody[]> {
  const { runId, place, entry, body, kind, label, workerId } = row;
  if (place === null) return [body as EventBody];
  if (place === 0) return [{ type: "run-queued", kind, label, workerId: workerId ?? undefined }];
  switch (entry?.type) {
    case "leg":
      // Whatever the last process had written of a reply is written again.
      return entry.resumed
        ? [
            { type: "retry", fault: "broken", error: "The run has moved to another process.", delayMs: 0 },
            { type: "run-start" },
          ]
        : [{ type: "run-start" }];
    case "reply": {
      const { text, toolCalls } = entry.message;
      const rest = text.slice((body as number | undefined) ?? 0);
      openCalls.set(runId, toolCalls);
      return [
        ...(rest ? [{ type: "text-delta", text: rest } as const] : []),
        { type: "model-reply", text, usage: entry.usage },
        ...toolCalls.map(
          ({ id, name, arguments: given }): EventBody => ({
            type: "tool-call",
            callId: id,
            toolName: name,
            arguments: given,
          }),
        ),
      ];
    }
    case "result": {
      const calls = openCalls.get(runId) ?? (await node.store.read(replyBefore, runId, place))?.message.toolCalls ?? [];
      const call = calls[entry.index];
      openCalls.set(runId, calls);
      return call ? [{ type: "tool-result", callId: call.id, ...executionOf({ call, result: entry }) }] : [];
    }
    case "outcome":
      openCalls.delete(runId);
      return [{ type: "run-end", outcome: entry.outcome }];
    default:
      return [];
  }
}
