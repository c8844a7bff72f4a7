import { isKey } from "../../core/checks.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import type { ApprovalDecision, ApprovalRequest } from "../../core/events.ts";
import { isJson, textOf } from "../../core/json.ts";
import { refusals } from "../../core/wording.ts";
import { decideApproval, dropApprovals, readDecision, requestApproval } from "../../store/approvals.ts";
import { topics } from "../../store/sql.ts";
import { outsideAnyCall } from "../base/call-frames.ts";
import { type Caller, callIdOf, writeFor } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";
import { until } from "../base/until.ts";
import type { Approver, ToolPorts } from "./ports.ts";

/**
 * Waits, without a slot, until the call is approved, and otherwise throws `denied`. Every request goes through the
 * store, so a callback and an operator in another process answer in the same way, and the first answer stands.
 */
export async function seekApproval(
  { approvals }: ToolPorts,
  caller: Caller,
  asked: Pick<ApprovalRequest, "toolName" | "input" | "note">,
): Promise<void> {
  const { node, run } = caller;
  const { store } = node;
  const { toolName, input } = asked;
  if (!approvals) throw new LegateError("denied", refusals.denied(toolName, refusals.nobodyToAsk));
  const callId = callIdOf(caller);
  const request: ApprovalRequest = {
    id: run ? callId : `${callId}.0`,
    runId: run?.id ?? callId,
    agentId: run?.spec.agentId ?? "host",
    sessionId: caller.lineage.rootSession,
    ...asked,
    // A copy, so that nothing which sees the request can change what runs.
    input: isJson(input) ? structuredClone(input) : input,
    requestedAt: node.clock.now(),
  };
  const asking = new AbortController();
  try {
    let decision = await writeFor(
      caller,
      requestApproval,
      node.host,
      { ...request, input: asStored(input) },
      run && node.named ? null : node.id,
    );
    if (!decision) {
      caller.waited = { reason: "approval" };
      run?.emit({ type: "approval-request", request });
      const topic = topics.approval(request.id);
      let unstored: unknown;
      if (approvals !== "queue") {
        ask(caller, approvals, request, asking.signal).catch((error) => {
          unstored = error;
          node.waits.wake(topic);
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
    if (!run) await store.write(dropApprovals, callId);
  }
}

/** An input as its request holds it: itself if it is JSON, and otherwise its text. */
export function asStored(input: unknown): unknown {
  return isJson(input) ? input : textOf(input);
}

/** Not awaited, since a person may never answer. Only `true` approves. Rejects if the answer cannot be stored. */
async function ask({ node }: Caller, approver: Approver, request: ApprovalRequest, signal: AbortSignal): Promise<void> {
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
  if (!signal.aborted) await node.tasks.track(node.store.write(decideApproval, node.host, request.id, decision));
}

/** With no `host`, any host's request is decided. */
export async function decide(
  node: HostNode,
  host: string | undefined,
  id: string,
  decision: ApprovalDecision,
): Promise<void> {
  if (isKey(id) && (await node.store.write(decideApproval, host, id, decision))) return;
  throw new LegateError(
    "not-found",
    `No approval ${id} is open. It may have been decided already, or its run may have ended.`,
  );
}
