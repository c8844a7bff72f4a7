// A session's events are its journals' entries in one order. A row of the feed points to an entry, or holds one of the
// few events that no journal has, such as a piece of a reply that is still being written.
import type { JournalEntry, ReplyEntry } from "../core/entries.ts";
import type { EventBody } from "../core/events.ts";
import type { Operation } from "../core/store.ts";
import { parseEntry, restoreContent } from "./entries.ts";
import { findSession, openSession } from "./sessions.ts";
import { all, execute, notify, one, topics } from "./sql.ts";

/** With an `entry` that is a reply, `body` is how many characters of its text earlier rows have given. */
export type FeedItem = { entry: number; body?: number } | { entry?: undefined; body: EventBody };

export interface FeedPlace {
  host: string;
  session: string;
  runId: string;
}

/** The name, in SQL, of a host's counter that holds the highest place of any erased feed. */
const erasedFeeds = "'#erased-feeds'";

/** Does nothing for a session with no feed. Its row stays locked until the commit, so rows appear in their order. */
export function* addToFeed({ host, session, runId }: FeedPlace, items: readonly FeedItem[]): Operation<void> {
  const row = yield* one<{ feed: number }>(
    "UPDATE sessions SET feed = feed + ? WHERE host = ? AND session = ? AND feed IS NOT NULL RETURNING feed",
    items.length,
    host,
    session,
  );
  if (!row || items.length === 0) return;
  for (const [index, { entry, body }] of items.entries()) {
    const values = [
      host,
      session,
      row.feed - items.length + index + 1,
      runId,
      entry ?? null,
      JSON.stringify(body) ?? null,
    ];
    yield* execute("INSERT INTO feed (host, session, seq, run_id, entry, body) VALUES (?, ?, ?, ?, ?, ?)", ...values);
  }
  yield* notify(topics.feed(host, session));
}

/** Gives a session a feed, which begins with all that it has stored so far. False if it is not that account's. */
export function* openFeed(host: string, session: string, account: string | undefined): Operation<boolean> {
  if (!(yield* openSession(host, session, account))) return false;
  if ((yield* findSession(host, session))?.feed !== null) return true;
  yield* execute("UPDATE runs SET fed = 1 WHERE session = ? AND host = ?", session, host);
  const start =
    (yield* one<{ value: number }>(`SELECT value FROM counters WHERE scope = ? AND name = ${erasedFeeds}`, host))
      ?.value ?? 0;
  yield* execute(
    `INSERT INTO feed (host, session, seq, run_id, entry)
     SELECT host, session, ? + ROW_NUMBER() OVER (ORDER BY id, seq), id, seq FROM runs JOIN entries ON run_id = id
     WHERE session = ? AND host = ?`,
    start,
    session,
    host,
  );
  const sql =
    "UPDATE sessions SET feed = (SELECT COUNT(*) + ? FROM feed WHERE host = ? AND session = ?) WHERE host = ? AND session = ?";
  yield* execute(sql, start, host, session, host, session);
  return true;
}

/** Makes later feeds begin above this one's end, so that a cursor from before an erasure hides none of their events. */
export function* retireFeed(host: string, session: string): Operation<void> {
  yield* execute(
    `INSERT INTO counters (scope, name, value)
     SELECT host, ${erasedFeeds}, feed FROM sessions WHERE host = ? AND session = ? AND feed IS NOT NULL
     ON CONFLICT (scope, name) DO UPDATE SET value = excluded.value WHERE excluded.value > counters.value`,
    host,
    session,
  );
}

interface RunColumns {
  seq: number;
  runId: string;
  treeId: string;
  parentRunId: string | null;
  kind: "turn" | "worker";
  agentId: string;
  label: string;
  workerId: string | null;
  depth: number;
  /** Its entry's place in the run's journal. */
  place: number | null;
}

export interface FeedRow extends RunColumns {
  /** Absent for a run's start, which is large and says nothing that its row does not. */
  entry: JournalEntry | undefined;
  body: EventBody | number | undefined;
}

export function* readFeed(host: string, session: string, from: number, limit: number): Operation<FeedRow[]> {
  const rows = yield* all<RunColumns & { entry: string | null; body: string | null }>(
    `SELECT page.seq, page.run_id AS "runId", tree_id AS "treeId", parent_id AS "parentRunId", kind, agent_id AS "agentId",
       label, worker_id AS "workerId", depth, page.entry AS place, page.body,
       (SELECT body FROM entries WHERE run_id = page.run_id AND seq = page.entry AND page.entry > 0) AS entry
     FROM (SELECT * FROM feed WHERE host = ? AND session = ? AND seq >= ? ORDER BY seq LIMIT ?) AS page
     CROSS JOIN runs WHERE id = page.run_id ORDER BY page.seq`,
    host,
    session,
    from,
    limit,
  );
  const page: FeedRow[] = rows.map((row) => ({
    ...row,
    entry: row.entry ? parseEntry(row.entry) : undefined,
    body: row.body ? JSON.parse(row.body) : undefined,
  }));
  for (const row of page)
    if (row.entry?.type === "outcome" && !(yield* restoreContent(row.entry.outcome))) row.entry = undefined;
  return page;
}

/** Where in its session's feed a run begins. */
export function* firstInFeed(runId: string): Operation<number | undefined> {
  return (yield* one<{ seq: number }>("SELECT seq FROM feed WHERE run_id = ? ORDER BY seq LIMIT 1", runId))?.seq;
}

/** The reply that the entry at `place` follows. */
export function* replyBefore(runId: string, place: number): Operation<ReplyEntry | undefined> {
  const sql = `SELECT body FROM entries WHERE run_id = ? AND seq < ? AND body LIKE '{"type":"reply"%' ORDER BY seq DESC LIMIT 1`;
  const row = yield* one<{ body: string }>(sql, runId, place);
  return row && JSON.parse(row.body);
}
