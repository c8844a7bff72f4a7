import type { ApprovalDecision } from "legate";
import type { RequestView, Verdict } from "legate/inspector";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { act, pathOf, useData } from "./server.ts";
import { useAction } from "./use-action.tsx";
import { useDraft } from "./use-draft.ts";
import { useSteady } from "./use-steady.ts";
import { whatRevives } from "./wording.ts";

/** The buttons of a request, and in their place afterwards, what came of it. */
export function ReplyBox({ request, isOpen }: { request: RequestView; isOpen: boolean }): JSX.Element {
  const { id } = request;
  const isQuestion = "question" in request;
  const [text, setText] = useDraft(`reply ${id}`);
  const [sent, setSent] = useState<Verdict & { wanted: string }>();
  const found = useData<Verdict>(isOpen || sent ? undefined : pathOf(["approvals", id]), false).data;
  const action = useAction();
  const { ref, steady, isSteady } = useSteady();
  const send = (wanted: string, body: object): void => {
    if (!isSteady()) return;
    void action.run(async () => {
      setSent({
        ...(await act<Verdict>(["approvals", id, ...(isQuestion ? ["answer"] : [])], body, [404, 409])),
        wanted,
      });
      setText("");
      return "";
    });
  };
  const verdict = sent ?? found;
  const disabled = action.busy || !steady || !isOpen;
  const orphan = sent?.orphan ?? request.chain.slice(-1).find(({ orphaned }) => orphaned);
  const lost = sent && !sent.accepted;
  const label = isQuestion ? "Your answer" : "Reason, if you deny it";
  const button = (name: string, wanted: string, body: object, isReady = true): JSX.Element => (
    <button
      key={name}
      type="button"
      class={name === "Deny" ? "" : "primary"}
      disabled={disabled || !isReady}
      onClick={() => send(wanted, body)}
    >
      {name}
    </button>
  );
  return (
    <>
      {orphan && <p class="notice warn">Its process is gone, so nothing runs yet. {whatRevives(orphan)}</p>}
      {isQuestion && request.choices && (
        <div class="offers">
          {request.choices.map((choice) => (
            <button key={choice} type="button" disabled={!!verdict} onClick={() => setText(choice)}>
              {choice}
            </button>
          ))}
        </div>
      )}
      {verdict ? (
        <p class={`verdict ${lost ? "bad lost" : verdict.decision?.approved ? "good" : "idle"}`} role="status">
          {lost && `Your ${sent.wanted} came too late. `}
          {describe(verdict.decision, isQuestion, sent?.accepted ? "by you" : "elsewhere")}
        </p>
      ) : (
        <div class="controls" ref={ref}>
          <input
            aria-label={label}
            placeholder={label}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
          {isQuestion
            ? button("Answer", "answer", { text }, text.trim() !== "")
            : [
                button("Deny", "denial", { approved: false, reason: text || undefined }),
                button("Approve", "approval", { approved: true }),
              ]}
        </div>
      )}
      {!verdict && action.notice}
    </>
  );
}

function describe(decision: ApprovalDecision | undefined, isQuestion: boolean, where: string): string {
  if (!decision) return "No longer open: its caller has ended or moved on.";
  const done = isQuestion ? "Answered" : decision.approved ? "Approved" : "Denied";
  return `${done} ${where}${decision.reason ? `: ${decision.reason}` : "."}`;
}
