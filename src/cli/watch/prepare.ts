// What `run`, `resume` and `each` set up before their work begins: its display, its approvals and its signals.
import type { RunInfo } from "../../index.ts";
import type { ApprovalFlags, BudgetFlags, ListingFlags } from "../flags.ts";
import { flagsToRepeat, type Setup } from "../hosts/setup.ts";
import { commandLine } from "../hosts/store.ts";
import { listenForStop } from "../signals.ts";
import { type Asking, askingFor, asksHere } from "./ask.ts";
import { Progress } from "./progress.ts";
import type { WatchOptions } from "./turn.ts";

export interface PreparedWatch {
  asking: Asking;
  /** From here on, a first signal stops the turn gracefully. */
  begin(setup: Setup | undefined): WatchOptions;
}

export function prepareWatch(flags: ListingFlags & ApprovalFlags): PreparedWatch {
  const progress = new Progress();
  const stopping = new AbortController();
  if (flags.config || flags.approvals === "queue") progress.queue = flags;
  return {
    asking: askingFor(flags.approvals, progress.screen, progress.describeAsker, stopping.signal),
    begin(setup) {
      const stop = listenForStop();
      stop.signal.addEventListener("abort", () => stopping.abort());
      return {
        progress,
        stop,
        json: flags.json,
        isRecorded: setup?.isolated,
        isAttended: !flags.config && asksHere(flags.approvals),
        command: (words) => commandLine(words, flags),
        resumeCommand: (run) => resumeCommand(run, setup, flags),
      };
    },
  };
}

/** Whether anyone can take up a run of this host again. */
export function hasName({ host }: RunInfo): boolean {
  return !host.startsWith("~");
}

function resumeCommand(run: RunInfo, setup: Setup | undefined, flags: ListingFlags & BudgetFlags): string | undefined {
  if (!hasName(run) || flags.store === ":memory:") return undefined;
  const { maxCost, maxTokens, maxRequests } = run.stopReason === "budget" ? flags : ({} as BudgetFlags);
  const doubled = Object.entries({ "max-cost": maxCost, "max-tokens": maxTokens, "max-requests": maxRequests })
    .map(([name, limit]) => (limit === undefined ? "" : ` --${name} ${limit * 2 || 1}`))
    .join("");
  return commandLine(`resume ${run.runId}${doubled}${flagsToRepeat(setup)}`, flags);
}
