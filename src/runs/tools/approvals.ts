import { isKey } from "../../core/checks.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import type { ApprovalDecision, ApprovalRequest } from "../../core/events.ts";
import { isJson, textOf } from "../../core/json.ts";
import { refusals } from "../../core/wording.ts";
import { decideApproval, readDecision, requestApproval, withdrawApprovals } from "../../store/approvals.ts";
import { topics } from "../../store/sql.ts";
import { type Caller, callIdOf, outsideAnyCall, writeFor } from "../base/caller.ts";
import { until } from "../base/waits.ts";
import type { Runtime } from "../runtime.ts";

/** `signal` aborts once the answer is no longer wanted, as when the request was decided elsewhere. */
export type Approver = (
  request: ApprovalRequest,
  signal: AbortSignal,
) => boolean | ApprovalDecision | Promise<boolean | ApprovalDecision>;

/**
 * Waits, without a slot, until the call is approved, and otherwise throws `denied`. Every request goes through the
 * store, so a callback and an operator in another process answer in the same way, and the first answer stands.
 */
export async function seekApproval(caller: Caller, toolName: string, input: unknown): Promise<void> {
  const { runtime, run } = caller;
  const { approvals, store } = runtime;
  if (!approvals) throw new LegateError("denied", refusals.denied(toolName, refusals.nobodyToAsk));
  const callId = callIdOf(caller);
  const request: ApprovalRequest = {
    id: run ? callId : `${callId}.0`,
    runId: run?.id ?? callId,
    agentId: run?.spec.agentId ?? "host",
    sessionId: caller.lineage.rootSession,
    toolName,
    input,
    requestedAt: runtime.clock.now(),
  };
  const asking = new AbortController();
  try {
    let decision = await writeFor(
      caller,
      requestApproval,
      runtime.host,
      isJson(input) ? request : { ...request, input: textOf(input) },
      run && runtime.named ? null : runtime.node,
    );
    if (!decision) {
      caller.waited = { reason: "approval" };
      run?.emit({ type: "approval-request", request });
      const topic = topics.approval(request.id);
      let unstored: unknown;
      if (approvals !== "queue") {
        ask(caller, approvals, request, asking.signal).catch((error) => {
          unstored = error;
          runtime.waits.wake(topic);
        });
      }
      decision = await until(caller, {
        topic,
        check: () => (unstored ? Promise.reject(unstored) : store.read(readDecision, request.id)),
      });
    }
    if (!decision.approved) throw new LegateError("denied", refusals.denied(toolName, decision.reason));
  } finally {
    asking.abort();
    if (!run) await store.write(withdrawApprovals, callId);
  }
}

/** Not awaited, since a person may never answer. Only `true` approves. Rejects if the answer cannot be stored. */
async function ask(
  { runtime }: Caller,
  approver: Approver,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<void> {
  let decision: ApprovalDecision;
  try {
    const answer = await outsideAnyCall(() => approver(request, signal));
    decision =
      typeof answer === "object"
        ? { approved: answer.approved === true, reason: answer.reason }
        : { approved: answer === true };
  } catch (error) {
    decision = { approved: false, reason: `asking failed: ${messageOf(error)}` };
  }
  if (!signal.aborted)
    await runtime.tasks.track(runtime.store.write(decideApproval, runtime.host, request.id, decision));
}

/** With no `host`, any host's request is decided. */
export async function decide(
  runtime: Runtime,
  host: string | undefined,
  id: string,
  decision: ApprovalDecision,
): Promise<void> {
  if (isKey(id) && (await runtime.store.write(decideApproval, host, id, decision))) return;
  throw new LegateError(
    "not-found",
    `No approval ${id} is open. It may have been decided already, or its run may have ended.`,
  );
}
