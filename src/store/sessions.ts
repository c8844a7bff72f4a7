import type { Operation } from "../core/store.ts";
import { execute, lock, one } from "./sql.ts";

export interface SessionRow {
  account: string | null;
  /** The latest turn of its one conversation. */
  head: string | null;
  /** The place of its latest event. Null until it has a feed. */
  feed: number | null;
}

/** A session has a row once it has an account, a conversation or a feed. */
export function* findSession(host: string, session: string): Operation<SessionRow | undefined> {
  return yield* one<SessionRow>(
    "SELECT account, head, feed FROM sessions WHERE host = ? AND session = ?",
    host,
    session,
  );
}

/** The account that began the session: null if none did, and undefined if it has not begun. */
export function* accountOf(host: string, session: string): Operation<string | null | undefined> {
  const row = yield* findSession(host, session);
  if (row) return row.account;
  return (yield* one("SELECT 1 FROM runs WHERE session = ? AND host = ? LIMIT 1", session, host)) ? null : undefined;
}

/** Gives the session a row, and begins it for `account` if it is new. False if it is not that account's. */
export function* openSession(host: string, session: string, account: string | undefined): Operation<boolean> {
  yield* lock(host, session);
  const owner = yield* accountOf(host, session);
  if (account !== undefined && owner !== undefined && owner !== account) return false;
  yield* execute(
    "INSERT INTO sessions (host, session, account) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
    host,
    session,
    account ?? null,
  );
  return true;
}
