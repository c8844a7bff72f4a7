import type { RunView } from "legate/inspector";
import { count, isNameless } from "./format.ts";
import { act } from "./server.ts";

/** Something that an operator can do to a run. */
export interface Choice {
  offered(run: RunView): boolean;
  /** The label of its text box, if it has one. */
  field?: string;
  required?: true;
  /** Whether it ends runs. */
  grave?: true;
  explain(run: RunView): string;
  confirm: string;
  /** Gives the words that say what came of it, where the run's own state does not. */
  perform(run: RunView, text: string): Promise<string>;
}

async function cancel({ runId }: RunView): Promise<string> {
  const { cancelled } = await act<{ cancelled: number }>(["runs", runId, "cancel"]);
  return cancelled ? `Cancelled ${count(cancelled, "run")}.` : "Nothing was left to cancel.";
}

export const choices: Record<string, Choice> = {
  Continue: {
    offered: (run) => run.phase === "paused" && !run.abandoned && !run.lacksBudget,
    field: "Guidance (optional)",
    explain: ({ host }) =>
      isNameless(host)
        ? "The process that started it takes it up."
        : `A running host named “${host}” takes it up. If there is none, it waits until one calls recover().`,
    confirm: "Queue the next leg",
    async perform(run, guidance) {
      const { stopReason } = await act<RunView>(["runs", run.runId, "continue"], { guidance });
      if (stopReason === "handle-expired") throw new Error("Its handle had expired, so the run has ended.");
      return "The next leg was queued.";
    },
  },
  Steer: {
    offered: (run) => run.phase !== "done" && !run.abandoned,
    field: "Message",
    required: true,
    explain: () => "The run reads this before its next model call, if it makes one.",
    confirm: "Send",
    async perform({ runId }, message) {
      const { delivered } = await act<{ delivered: boolean }>(["runs", runId, "steer"], { message });
      if (!delivered) throw new Error("The run ended first, and will not read the message.");
      return "";
    },
  },
  Cancel: {
    offered: (run) => run.phase !== "done",
    grave: true,
    explain: () => "This ends the run and the runs that it started. What they have done so far is kept.",
    confirm: "Cancel the run",
    perform: cancel,
  },
  "Cancel its workers": {
    offered: (run) => run.phase === "done" && run.openWorkers > 0,
    grave: true,
    explain: ({ openWorkers }) => `This ends the ${count(openWorkers, "run")} that it left open, and keeps their work.`,
    confirm: "Cancel them",
    perform: cancel,
  },
};
