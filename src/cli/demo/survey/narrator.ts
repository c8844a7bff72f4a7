import type { DelegateOutcome, LegateEvent } from "../../../index.ts";
import { counted } from "../../terminal/figures.ts";
import { fieldsOf, type Progress } from "../../watch/progress.ts";
import { remark } from "../scene.ts";

export function narrator(progress: Progress): (event: LegateEvent) => void {
  /** The workers that are still to be collected, oldest first. */
  const waiting = new Set<string>();
  const reports = new Map<unknown, string>();
  let hasOvertaken = false;
  const say = remark.bind(undefined, progress);

  function collected({ workerId, report }: DelegateOutcome): void {
    const [oldest] = waiting;
    waiting.delete(workerId);
    reports.set(report.artifactId, workerId);
    if (hasOvertaken || oldest === workerId) return;
    hasOvertaken = true;
    say("green", "out of order", `${workerId} finished before ${oldest}, and is collected at once.`);
  }

  return (event) => {
    if (event.type === "run-queued" && event.workerId) waiting.add(event.workerId);
    if (event.type === "run-joined") {
      say(
        "magenta",
        "joined",
        `${progress.nameOf(event.joinedRunId)}'s task was given out twice. It runs, and is paid for, once.`,
      );
    }
    if (event.type !== "tool-result") return;
    const result = fieldsOf(event.resultText);
    if (event.code === "depth-limit") {
      say(
        "yellow",
        "refused",
        `${progress.nameOf(event.runId)} tried to start a worker of its own, past the depth limit.`,
      );
    } else if (event.toolName === "delegate_task" && result.queued && !result.joined) {
      say("cyan", "queued", `Every slot in the pool is taken, so ${result.workerId} waits for one.`);
    } else if (event.toolName === "collect_results") {
      for (const outcome of (result.completed ?? []) as DelegateOutcome[]) collected(outcome);
    } else if (event.toolName === "retrieve_context" && !event.isError) {
      const size = counted(Number(result.totalSize), "character");
      say(
        "cyan",
        "read back",
        `${reports.get(Object(event.params).artifactId)} gave a summary; its whole report (${size}) is read.`,
      );
    }
  };
}
