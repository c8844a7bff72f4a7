import type { RunView } from "legate/inspector";
import type { JSX } from "preact";
import { StatusLine } from "./parts.tsx";
import { describeCeiling, statusTextOf, whatRevives } from "./wording.ts";

/** What a run is, how it stands, and what it needs in order to go on. */
export function Heading({ run }: { run: RunView }): JSX.Element {
  const hasEnded = run.phase === "done";
  const problem = hasEnded && (run.error ?? run.extractionError);
  const need = needOf(run);
  return (
    <>
      <p class="faint">{[run.agentId, run.workerId, run.model].filter(Boolean).join(" · ")}</p>
      <h2>{run.label}</h2>
      <StatusLine {...statusTextOf(run)} />
      {problem && <p class="notice bad">{problem}</p>}
      {run.phase === "paused" && run.question && (
        <p class="notice approval">{`It asks its caller: ${run.question}\nThe guidance that continues it is the answer.`}</p>
      )}
      {run.phase === "paused" && run.nextPlan && <p class="notice paused">Its latest words: {run.nextPlan.text}</p>}
      {need && <p class="notice warn">{need}</p>}
      {run.unread.map(({ text }, index) => (
        <p key={index} class={`notice ${hasEnded ? "bad" : "model"}`}>
          {hasEnded ? "It ended without reading this message" : "It has not read this message yet"}: {text}
        </p>
      ))}
    </>
  );
}

function needOf(run: RunView): string | undefined {
  if (run.orphaned || (run.abandoned && run.phase !== "done")) return whatRevives(run);
  if (run.lacksBudget && run.budgets.some(({ spent }) => spent))
    return "It can be continued once its budget has been raised.";
  if (run.lacksBudget) return "Its batch's budget is spent. Run the batch again with its key and a larger budget.";
  const ceiling = run.phase === "paused" && run.stopReason === "budget" && run.accountInfo?.budget;
  if (ceiling)
    return `Its account has a ceiling of ${describeCeiling(ceiling)}. If that is what ran out, it pauses again until a new period begins or setAccountBudget() raises it.`;
  if (run.phase === "done" && run.kind === "turn" && run.stopReason === "budget" && !run.abandoned)
    return `To carry it on, give it a larger budget with “legate resume ${run.runId}” or host.resume().`;
  return undefined;
}
