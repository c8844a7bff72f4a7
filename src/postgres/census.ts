// What a node reads of the whole fleet. These join the store's tables with BullMQ's, so they are PostgreSQL's alone.
import type { Orphan } from "../core/dispatcher.ts";
import type { Operation } from "../core/store.ts";
import { all, one } from "../store/sql.ts";
import { living } from "./presence.ts";

export interface Census {
  /** The highest that a living node asks for. */
  capacity: number | null;
  /** What the queue is held to. */
  bound: number | null;
  workingNodes: number;
  inUse: number;
  queued: number;
}

/** The node that asks counts even if its heartbeat is late, or it would raise its own bound to the default. */
export function* takeCensus(host: string, node: string, queue: string): Operation<Census> {
  const census = yield* one<Census>(
    `SELECT * FROM
       (SELECT MAX(capacity) AS capacity, COUNT(*) FILTER (WHERE working) AS "workingNodes"
        FROM nodes WHERE host = ? AND (id = ? OR ${living})) AS members,
       (SELECT MAX(value)::integer AS bound FROM meta WHERE queue = ? AND field = 'concurrency') AS bounds,
       (SELECT COUNT(*) FILTER (WHERE state = 'active') AS "inUse", COUNT(*) FILTER (WHERE state <> 'active') AS queued
        FROM job WHERE queue = ?) AS jobs`,
    host,
    node,
    queue,
    queue,
  );
  return census as Census;
}

/** A run's epoch rises whenever it changes hands, so each time that it is offered, it is under a new id. */
export function jobIdOf(runId: string, epoch: number): string {
  return `${runId}-${epoch}`;
}

/** The runs that have work to do and no living owner, and that no job will bring to one. */
export function* findUnattended(host: string, queue: string): Operation<Orphan[]> {
  return yield* all<Orphan>(
    `SELECT id AS "runId", kind, cancel IS NOT NULL AS cancelled FROM runs
     WHERE host = ? AND ended_at IS NULL AND (phase <> 'paused' OR cancel IS NOT NULL)
       AND NOT EXISTS (SELECT FROM nodes WHERE id = owner AND ${living})
       AND (cancel IS NOT NULL OR NOT EXISTS (SELECT FROM job WHERE queue = ? AND id = runs.id || '-' || epoch))
     ORDER BY id`,
    host,
    queue,
  );
}

/** How long the session has held no slot. */
export function* idleMs(host: string, queue: string, session: string, now: number): Operation<number> {
  const row = yield* one<{ holds: boolean; endedAt: number | null }>(
    `SELECT EXISTS (SELECT FROM job WHERE queue = ? AND state = 'active' AND name = ?) AS holds,
       (SELECT MAX(ended_at) FROM runs WHERE host = ? AND session = ? AND started_at IS NOT NULL AND kind = 'worker')
       AS "endedAt"`,
    queue,
    session,
    host,
    session,
  );
  return row?.holds ? 0 : now - (row?.endedAt ?? 0);
}

/**
 * Deletes what has been silent for a day: nodes with their receipts, which one that was only frozen may ask for until
 * then, and the queues of hosts that no node serves. The runs are the truth, so a sweep can fill a queue again.
 */
export function* forgetTheDead(): Operation<void> {
  yield* one(
    `WITH dead AS (DELETE FROM nodes WHERE seen_at < now() - interval '1 day' RETURNING id),
       unread AS (DELETE FROM receipts WHERE node IN (SELECT id FROM dead)),
       idle AS (SELECT queue FROM meta WHERE CASE field WHEN 'stalled-check'
         THEN to_timestamp(value::bigint / 1000) < now() - interval '1 day' END),
       jobs AS (DELETE FROM job WHERE queue IN (SELECT queue FROM idle)),
       events AS (DELETE FROM event WHERE queue IN (SELECT queue FROM idle))
     DELETE FROM meta WHERE queue IN (SELECT queue FROM idle)`,
  );
}
