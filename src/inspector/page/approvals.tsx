import type { InspectorStatus } from "legate/inspector";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ago, count, sessionName } from "./format.ts";
import { linkToRun } from "./route.ts";
import { act } from "./server.ts";
import { useAction } from "./use-action.tsx";

export type Requests = InspectorStatus["approvals"];

export function Approvals({
  approvals,
  approvalCount = approvals.length,
}: {
  approvals: Requests;
  approvalCount?: number;
}): JSX.Element | null {
  if (approvalCount === 0) return null;
  return (
    <section class="approvals" aria-label="Approvals">
      {approvals.map((request) => (
        <Approval key={request.id} {...request} />
      ))}
      {approvalCount > approvals.length && (
        <p class="faint">{count(approvalCount - approvals.length, "more request")} will follow these.</p>
      )}
    </section>
  );
}

/** Characters that hide text or reorder it are spelt out, so that what is approved is what was read. */
function spelledOut(json: string): string {
  return json.replace(/[\p{Cf}\x7f-\x9f]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}

function Approval({ id, runId, agentId, sessionId, toolName, input, requestedAt }: Requests[number]): JSX.Element {
  const [reason, setReason] = useState("");
  const action = useAction();
  const decide = (event: MouseEvent, approved: boolean): void => {
    // The second click of a double click would land on the next request, which has moved up.
    if (event.detail > 1) return;
    void action.run(async () => {
      await act(["approvals", id], { approved, reason: reason || undefined });
      return "";
    });
  };
  return (
    <article class="card request approval">
      <p>
        {agentId === "host" ? "The application" : <a href={linkToRun(runId)}>{agentId}</a>} asks to call{" "}
        <code>{toolName}</code>{" "}
        <span class="faint">
          {sessionName(sessionId)} · {ago(requestedAt)}
        </span>
      </p>
      <div class="controls">
        <input
          aria-label="Reason, if you deny it"
          placeholder="Reason, if you deny it"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        <button type="button" disabled={action.busy} onClick={(event) => decide(event, false)}>
          Deny
        </button>
        <button type="button" class="primary" disabled={action.busy} onClick={(event) => decide(event, true)}>
          Approve
        </button>
      </div>
      <pre>{spelledOut(input)}</pre>
      {action.notice}
    </article>
  );
}
