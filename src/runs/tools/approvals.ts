// A question to a person is an approval with another kind of answer: its text travels as the decision's reason.
import { isKey } from "../../core/checks.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import type { ApprovalDecision, ApprovalRequest, Question } from "../../core/events.ts";
import { isJson, textOf } from "../../core/json.ts";
import { refusals } from "../../core/wording.ts";
import { decideApproval, dropApprovals, readDecision, requestApproval } from "../../store/approvals.ts";
import { topics } from "../../store/sql.ts";
import { outsideAnyCall } from "../base/call-frames.ts";
import { type Caller, callIdOf, innerKey, writeFor } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";
import { until } from "../base/until.ts";
import type { Answerer, Approver, ToolPorts } from "./ports.ts";

type CallBack = (signal: AbortSignal) => Promise<ApprovalDecision>;

/** Waits, without a slot, until the call is approved, and otherwise throws `denied`. Only `true` approves. */
export async function seekApproval(
  { approvals }: ToolPorts,
  caller: Caller,
  asked: Pick<ApprovalRequest, "toolName" | "input" | "note">,
  advice?: string,
): Promise<void> {
  const { toolName, input } = asked;
  if (!approvals) throw new LegateError("denied", refusals.denied(toolName, refusals.nobodyToAsk, advice));
  // A copy, so that nothing which sees the request can change what runs.
  const request = { ...askerOf(caller), ...asked, input: isJson(input) ? structuredClone(input) : input };
  const callBack: CallBack = async (signal) => {
    const answer = await (approvals as Approver)(request, signal);
    return typeof answer === "object"
      ? { approved: answer.approved === true, reason: answer.reason }
      : { approved: answer === true };
  };
  const decision = await awaitDecision(caller, request, approvals === "queue" ? undefined : callBack);
  if (!decision.approved) throw new LegateError("denied", refusals.denied(toolName, decision.reason, advice));
}

/** Waits, without a slot, for a person's answer. Undefined if nobody can give one. */
export async function askPerson(
  { questions }: ToolPorts,
  asker: Caller,
  asked: Pick<Question, "question" | "choices">,
): Promise<string | undefined> {
  const { answerer } = questions;
  if (!answerer) return undefined;
  // One call may ask several things, and need approval as well.
  const caller = { ...asker, key: innerKey(asker, asked) };
  const question = { ...askerOf(caller), ...asked };
  const callBack: CallBack = async (signal) => {
    const text = await (answerer as Answerer)(question, signal);
    return { approved: typeof text === "string", reason: text };
  };
  const { approved, reason } = await awaitDecision(caller, question, answerer === "queue" ? undefined : callBack);
  asker.waited = caller.waited;
  return approved ? reason : undefined;
}

/** An input as its request holds it: itself if it is JSON, and otherwise its text. */
export function asStored(input: unknown): unknown {
  return isJson(input) ? input : textOf(input);
}

function askerOf(caller: Caller): Omit<ApprovalRequest, "toolName" | "input"> {
  const { node, run, lineage } = caller;
  const callId = callIdOf(caller);
  return {
    id: run ? callId : `${callId}.0`,
    runId: run?.id ?? callId,
    agentId: run?.spec.agentId ?? "host",
    sessionId: lineage.rootSession,
    ...(lineage.account !== undefined && { account: lineage.account }),
    requestedAt: node.clock.now(),
  };
}

/**
 * Every request goes through the store, so a callback and an operator in another process answer in the same way, and the
 * first answer stands. The callback is not awaited, since a person may never answer.
 */
async function awaitDecision(
  caller: Caller,
  request: ApprovalRequest | Question,
  callBack: CallBack | undefined,
): Promise<ApprovalDecision> {
  const { node, run } = caller;
  const { store, host } = node;
  const isQuestion = "question" in request;
  const topic = topics.approval(request.id);
  const asking = new AbortController();
  let unstored: unknown;
  const storeAnswer = async (ask: CallBack): Promise<void> => {
    const decision = await ask(asking.signal).catch((error) => ({
      approved: false,
      reason: `asking failed: ${messageOf(error)}`,
    }));
    if (!asking.signal.aborted)
      await node.tasks.track(store.write(decideApproval, host, request.id, decision, isQuestion));
  };
  try {
    const stored = isQuestion ? request : { ...request, input: asStored(request.input) };
    const known = await writeFor(caller, requestApproval, host, stored, run && node.named ? null : node.id);
    if (known) return known;
    caller.waited = { reason: "approval" };
    run?.emit(isQuestion ? { type: "question", question: request } : { type: "approval-request", request });
    if (callBack) {
      outsideAnyCall(() => storeAnswer(callBack)).catch((error) => {
        unstored = error;
        node.waits.wake(topic);
      });
    }
    return await until(caller, {
      topic,
      check: () => (unstored ? Promise.reject(unstored) : store.read(readDecision, request.id)),
    });
  } finally {
    asking.abort();
    if (!run) await store.write(dropApprovals, callIdOf(caller));
  }
}

/** With no `host`, any host's request is decided. */
export async function decide(
  node: HostNode,
  host: string | undefined,
  id: string,
  decision: ApprovalDecision,
  isQuestion = false,
): Promise<void> {
  if (isKey(id) && (await node.store.write(decideApproval, host, id, decision, isQuestion))) return;
  const [what, settled] = isQuestion ? ["question", "answered"] : ["approval", "decided"];
  throw new LegateError(
    "not-found",
    `No ${what} ${id} is open. It may have been ${settled} already, or its run may have ended.`,
  );
}
