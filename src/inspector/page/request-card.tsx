import type { RequestView } from "legate/inspector";
import type { JSX } from "preact";
import { ago, runName, sessionName } from "./format.ts";
import { ReplyBox } from "./reply-box.tsx";
import { linkToRun } from "./route.ts";
import { ToolInput } from "./tool-input.tsx";

/** All that a person needs to decide, and then the buttons. */
export function RequestCard({ request, isOpen }: { request: RequestView; isOpen: boolean }): JSX.Element {
  const { account, sessionId, requestedAt, chain, task } = request;
  const asker = chain.at(-1);
  return (
    <article class={`card request ${isOpen ? "approval" : "idle"}`}>
      <p>
        <b>{asker ? runName(asker) : "The application"}</b>{" "}
        {"question" in request ? (
          "has a question"
        ) : (
          <>
            asks to call <code>{request.toolName}</code>
          </>
        )}
        <time>{[account, sessionName(sessionId), ago(requestedAt)].filter(Boolean).join(" · ")}</time>
      </p>
      <ol class="chain" aria-label="Who asks, and for what task">
        {chain.map((run) => (
          <li key={run.runId}>
            <a href={linkToRun(run.runId)}>{runName(run)}</a> {run === asker ? task : run.label}
          </li>
        ))}
      </ol>
      {"question" in request ? <p class="question">{request.question}</p> : <ToolInput input={request.input} />}
      {"note" in request && request.note && <p class="notice">{request.note}</p>}
      <ReplyBox request={request} isOpen={isOpen} />
    </article>
  );
}
