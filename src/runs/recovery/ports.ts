import type { Ticket } from "../../core/dispatcher.ts";
import type { EventListener } from "../../core/events.ts";
import type { Roster } from "../../core/roster.ts";
import type { LiveRun } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";
import type { Binder } from "../bindings/binder.ts";
import type { RunFailures } from "./run-failures.ts";
import type { WriteRetries } from "./write-retries.ts";

export interface TakeOverOptions {
  listeners?: readonly EventListener[];
  /** A slot that the fleet has granted already. */
  ticket?: Ticket;
}

/** What it takes to find a run wherever it is, and to take it over if nobody has it. */
export interface RecoveryPorts {
  readonly node: HostNode;
  readonly binder: Binder;
  /** The runs that execute here. */
  readonly live: Omit<Roster<string, LiveRun>, "set" | "delete">;
  readonly failures: RunFailures;
  readonly retries: WriteRetries;
  /** Sets a run going here from its journal. False if a living process has it, or it has nothing to do. */
  takeOver(runId: string, options?: TakeOverOptions): Promise<boolean>;
}
