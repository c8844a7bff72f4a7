// What the nodes of a store agree on before they call a provider. Each row lapses by itself.
import type { Operation } from "../core/store.ts";
import { execute, lock, notify, one } from "./sql.ts";

/** A row's new state, and the time until which it holds. */
export interface Revision<State, Result> {
  state: State;
  expiresAt: number;
  result: Result;
}

export const prefixTopic = (tenant: string): string => `prefix:${tenant}`;

function* read<State>(id: string, now: number): Operation<State | undefined> {
  const row = yield* one<{ state: string }>("SELECT state FROM traffic WHERE id = ? AND expires_at > ?", id, now);
  return row && JSON.parse(row.state);
}

function* put(id: string, state: unknown, expiresAt: number): Operation<void> {
  yield* execute(
    `INSERT INTO traffic (id, state, expires_at) VALUES (?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET state = excluded.state, expires_at = excluded.expires_at`,
    id,
    JSON.stringify(state),
    Math.ceil(expiresAt),
  );
}

/** Replaces one row by what `revise` makes of it. */
export function* reviseTraffic<State, Result>(
  id: string,
  now: number,
  revise: (state: State | undefined) => Revision<State, Result>,
): Operation<Result> {
  yield* lock("traffic", id);
  const { state, expiresAt, result } = revise(yield* read<State>(id, Math.floor(now)));
  yield* put(id, state, expiresAt);
  return result;
}

/** Takes those of a tenant's prefixes that are not in the cache. Undefined while another call is writing one. */
export function* claimPrefixes(
  tenant: string,
  ids: readonly string[],
  now: number,
  expiresAt: number,
): Operation<string[] | undefined> {
  yield* lock("traffic", tenant);
  const cold: string[] = [];
  for (const id of ids) {
    const state = yield* read<"writing" | "warm">(id, Math.floor(now));
    if (state === "writing") return undefined;
    if (!state) cold.push(id);
  }
  for (const id of cold) yield* put(id, "writing", expiresAt);
  return cold;
}

/** A prefix that was not written is released with a `warmUntil` that has passed. */
export function* releasePrefixes(tenant: string, ids: readonly string[], warmUntil: number): Operation<void> {
  yield* lock("traffic", tenant);
  for (const id of ids) yield* put(id, "warm", warmUntil);
  yield* notify(prefixTopic(tenant));
}

export function* sweepTraffic(now: number): Operation<void> {
  yield* lock("traffic");
  yield* execute("DELETE FROM traffic WHERE expires_at < ?", Math.floor(now));
}
