import type { ApprovalDecision } from "legate";
import type { RequestView, Verdict } from "legate/inspector";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ago, runName, sessionName } from "./format.ts";
import { linkToRun } from "./route.ts";
import { act, pathOf, useData } from "./server.ts";
import { ToolInput } from "./tool-input.tsx";
import { useAction } from "./use-action.tsx";
import { useDraft } from "./use-draft.ts";
import { useSteady } from "./use-steady.ts";
import { whatRevives } from "./wording.ts";

/** All that a person needs to decide, and then the buttons. */
export function RequestCard({ request, isOpen }: { request: RequestView; isOpen: boolean }): JSX.Element {
  const { toolName, input, note, sessionId, requestedAt, chain, task } = request;
  const asker = chain.at(-1);
  return (
    <article class={`card request ${isOpen ? "approval" : "idle"}`}>
      <p>
        <b>{asker ? runName(asker) : "The application"}</b> asks to call <code>{toolName}</code>
        <time>
          {sessionName(sessionId)} · {ago(requestedAt)}
        </time>
      </p>
      <ol class="chain" aria-label="Who asks, and for what task">
        {chain.map((run) => (
          <li key={run.runId}>
            <a href={linkToRun(run.runId)}>{runName(run)}</a> {run === asker ? task : run.label}
          </li>
        ))}
      </ol>
      <ToolInput input={input} />
      {note && <p class="notice">{note}</p>}
      {asker?.orphaned && <p class="notice warn">Its process is gone, so nothing runs yet. {whatRevives(asker)}</p>}
      <Decision id={request.id} isOpen={isOpen} />
    </article>
  );
}

function Decision({ id, isOpen }: { id: string; isOpen: boolean }): JSX.Element {
  const [reason, setReason] = useDraft(`reason ${id}`);
  const [sent, setSent] = useState<Verdict & { wanted: boolean }>();
  const found = useData<Verdict>(isOpen || sent ? undefined : pathOf(["approvals", id]), false).data;
  const action = useAction();
  const { ref, steady, isSteady } = useSteady();
  const decide = (approved: boolean): void => {
    if (!isSteady()) return;
    void action.run(async () => {
      const verdict = await act<Verdict>(["approvals", id], { approved, reason: reason || undefined }, [404, 409]);
      setSent({ ...verdict, wanted: approved });
      setReason("");
      return "";
    });
  };
  const verdict = sent ?? found;
  const disabled = action.busy || !steady || !isOpen;
  if (verdict) {
    const lost = sent && !sent.accepted;
    return (
      <p class={`verdict ${lost ? "bad lost" : verdict.decision?.approved ? "good" : "idle"}`} role="status">
        {lost && `Your ${sent.wanted ? "approval" : "denial"} came too late. `}
        {describe(verdict.decision, sent?.accepted ? "by you" : "elsewhere")}
      </p>
    );
  }
  return (
    <>
      <div class="controls" ref={ref}>
        <input
          aria-label="Reason, if you deny it"
          placeholder="Reason, if you deny it"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        <button type="button" disabled={disabled} onClick={() => decide(false)}>
          Deny
        </button>
        <button type="button" class="primary" disabled={disabled} onClick={() => decide(true)}>
          Approve
        </button>
      </div>
      {action.notice}
    </>
  );
}

function describe(decision: ApprovalDecision | undefined, where: string): string {
  if (!decision) return "No longer open: its caller has ended or moved on.";
  return `${decision.approved ? "Approved" : "Denied"} ${where}${decision.reason ? `: ${decision.reason}` : "."}`;
}
