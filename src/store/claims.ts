import type { Operation } from "../core/store.ts";
import { isParked } from "./leases.ts";
import { all, columnText, execute, isAlive, lock, one } from "./sql.ts";

export interface Claimant {
  /** A run, or one call of host code. */
  holder: string;
  host: string;
  session: string;
  label: string;
  /** The node that took the claim. Format 1 left it out for a holder that could be recovered. */
  lapsesWith: string | null;
}

export type HeldClaim = Claimant & { resource: string };

/** Takes every resource or none: then it gives the claim that is in the way. */
export function* takeClaims(
  claimant: Claimant,
  ancestors: readonly string[],
  resources: readonly string[],
): Operation<HeldClaim | undefined> {
  // A fixed order, so that two claimants cannot each hold a lock that the other needs.
  const sorted = [...new Set(resources)].sort();
  for (const resource of sorted) {
    yield* lock("claim", resource);
    const held = yield* all<HeldClaim>(
      `SELECT resource, holder, host, session, label, lapses_with AS "lapsesWith" FROM claims WHERE resource = ?`,
      resource,
    );
    for (const claim of held) {
      if (claim.holder === claimant.holder || ancestors.includes(claim.holder)) continue;
      if (yield* isHeld(claim)) return claim;
      yield* execute("DELETE FROM claims WHERE resource = ? AND holder = ?", resource, claim.holder);
    }
  }
  for (const resource of sorted) {
    yield* execute(
      `INSERT INTO claims (resource, holder, host, session, label, lapses_with) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT (resource, holder) DO UPDATE SET lapses_with = excluded.lapses_with`,
      resource,
      claimant.holder,
      claimant.host,
      claimant.session,
      columnText(claimant.label),
      claimant.lapsesWith,
    );
  }
  return undefined;
}

/** A claim stands while a living node executes its run, or has it between two legs. Otherwise it yields. */
function* isHeld({ holder, lapsesWith }: Claimant): Operation<boolean> {
  const run = yield* one<{ owner: string | null; starved: 0 | 1 }>(
    `SELECT owner, CASE WHEN ${isParked("runs")} THEN 1 ELSE 0 END AS starved FROM runs WHERE id = ?`,
    holder,
  );
  return !run?.starved && (yield* isAlive(run?.owner ?? lapsesWith));
}

export function* releaseClaims(holder: string): Operation<void> {
  yield* execute("DELETE FROM claims WHERE holder = ?", holder);
}
