import { is } from "../../core/checks.ts";
import { type Legate, runtimeOf } from "../../host.ts";

export interface Pacing {
  /** The longest that a request waits before it is told to come back. Default 45,000: most clients allow 60,000. */
  maxWaitMs: number;
  /** MCP has no turns, so one ends when the client has asked nothing for this long. Default 60,000. */
  turnGapMs: number;
}

export const pacingChecks = { maxWaitMs: is.duration, turnGapMs: is.amount };

/** Gives the host the tools that a client is offered, and fills in the defaults. */
export function prepareToServe(host: Legate, { maxWaitMs = 45_000, turnGapMs = 60_000 }: Partial<Pacing>): Pacing {
  runtimeOf(host).node.assertOpen();
  host.registerDelegationTools();
  host.registerTaskTools();
  return { maxWaitMs, turnGapMs };
}
