import type { ApprovalDecision, ApprovalRequest, Operator, Question } from "../../index.ts";
import { findOpen } from "../find.ts";
import type { ListingFlags } from "../flags.ts";
import { commandLine, withOperator } from "../hosts/store.ts";
import { ago } from "../terminal/figures.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";
import { nameOf, sessionOf } from "../terminal/tree.ts";
import { describeCall } from "../watch/ask.ts";

export function approvals(flags: ListingFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const requests = await operator.listApprovals();
    if (flags.json) return stdout.json(requests);
    if (requests.length === 0) return stderr.print("No call is waiting for approval.");
    for (const request of requests) {
      stdout.print([await headingOf(operator, request, safeLine(request.toolName)), ...describeCall(request), ""]);
    }
    stderr.print(`Decide with: ${commandLine("approvals approve|deny <id>", flags)}`);
  });
}

/** Says which run waits for what, and since when. */
export async function headingOf(
  operator: Operator,
  waiting: ApprovalRequest | Question,
  what: string,
): Promise<string> {
  const { id, runId, agentId, requestedAt } = waiting;
  const run = await operator.getRun(runId);
  const who = run ? `${nameOf(run)} (${safeLine(run.label, 60)})` : safeLine(agentId);
  const session = run && sessionOf(run);
  const asker = session ? `${who} in session ${session}` : who;
  return `${stdout.paint("bold", safeLine(id))}  ${what}, for ${asker}, ${ago(requestedAt)}`;
}

export function approve(typed: string, flags: ListingFlags): Promise<void> {
  return decide(typed, { approved: true }, flags);
}

export function deny(typed: string, flags: ListingFlags & { reason?: string }): Promise<void> {
  return decide(typed, { approved: false, reason: flags.reason }, flags);
}

function decide(typed: string, decision: ApprovalDecision, flags: ListingFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const request = findOpen(await operator.listApprovals(), typed, "approval", flags);
    const { id } = request;
    await operator.resolveApproval(id, decision);
    if (flags.json) return stdout.json({ id, ...decision });
    stdout.print([
      `${decision.approved ? "Approved" : "Denied"} ${safeLine(request.toolName)}:`,
      ...describeCall(request),
    ]);
  });
}
