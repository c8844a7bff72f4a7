import type { Operation } from "../core/store.ts";
import { all, columnText, execute, isAlive, lock } from "./sql.ts";

export interface Claimant {
  /** A run, or one call of host code. */
  holder: string;
  host: string;
  session: string;
  label: string;
  /** The node whose death frees the claim, for a holder that nobody could recover. */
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
      if (claim.lapsesWith === null || (yield* isAlive(claim.lapsesWith))) return claim;
      yield* releaseClaims(claim.holder);
    }
  }
  for (const resource of sorted) {
    yield* execute(
      `INSERT INTO claims (resource, holder, host, session, label, lapses_with) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT (resource, holder) DO NOTHING`,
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

export function* releaseClaims(holder: string): Operation<void> {
  yield* execute("DELETE FROM claims WHERE holder = ?", holder);
}
