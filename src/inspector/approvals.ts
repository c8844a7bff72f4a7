import { type Context, Hono } from "hono";
import {
  type ApprovalDecision,
  type ApprovalRequest,
  LegateError,
  type Operator,
  type Question,
  type RunInfo,
} from "../index.ts";
import { excerptOf } from "./conversation.ts";
import { bodyOf, type Env } from "./requests.ts";

/** A request for approval or a question, with who asks and why. */
export type RequestView = (ApprovalRequest | Question) & {
  /** The run that asks and those above it, root first. Empty if the application itself asks. */
  chain: RunInfo[];
  /** The opening of the task of the run that asks. */
  task: string;
};

/** The oldest of the open requests, and how many there are. */
export interface ApprovalList {
  requests: RequestView[];
  total: number;
}

/** How a request was settled. */
export interface Verdict {
  /** Absent if nobody decided it. */
  decision?: ApprovalDecision;
  /** Whether the decision that was just sent is the one that stands. */
  accepted?: boolean;
  /** The run that asked, if no living process has it, so that nothing follows from the decision yet. */
  orphan?: RunInfo;
}

const requestsShown = 20;
const taskChars = 400;

export const approvals = new Hono<Env>()
  .get("/", async (c) => {
    const { operator } = c.var;
    const { account, session, tree, run } = c.req.query();
    const inTree = tree === undefined ? undefined : await openRunsOfTree(operator, tree);
    const open = (await openRequests(operator))
      .filter(({ runId, sessionId }) => sessionId === (session ?? sessionId) && runId === (run ?? runId))
      .filter((request) => request.account === (account ?? request.account))
      .filter(({ runId }) => inTree?.has(runId) ?? true)
      .sort((a, b) => a.requestedAt - b.requestedAt);
    const requests = await Promise.all(open.slice(0, requestsShown).map((request) => viewOf(operator, request)));
    return c.json<ApprovalList>({ requests, total: open.length });
  })
  .get("/:id", async (c) => c.json<Verdict>({ decision: await c.var.operator.getDecision(c.req.param("id")) }))
  .post("/:id", async (c) => {
    const wanted = await bodyOf<ApprovalDecision>(c);
    return settle(c, c.req.param("id"), wanted, () => c.var.operator.resolveApproval(c.req.param("id"), wanted));
  })
  .post("/:id/answer", async (c) => {
    const { text } = await bodyOf<{ text: string }>(c);
    return settle(c, c.req.param("id"), { approved: true, reason: text }, () =>
      c.var.operator.answer(c.req.param("id"), text),
    );
  });

export async function openRequests(operator: Operator): Promise<(ApprovalRequest | Question)[]> {
  return (await Promise.all([operator.listApprovals(), operator.listQuestions()])).flat();
}

/** One who comes too late is told what stands. */
async function settle(
  c: Context<Env>,
  id: string,
  wanted: ApprovalDecision,
  send: () => Promise<void>,
): Promise<Response> {
  const request = (await openRequests(c.var.operator)).find((open) => open.id === id);
  try {
    await send();
    const asker = request && (await c.var.operator.chainOf(request.runId)).at(-1);
    return c.json<Verdict>({ decision: wanted, accepted: true, orphan: asker?.orphaned ? asker : undefined });
  } catch (error) {
    if (!LegateError.is(error, "not-found")) throw error;
    const decision = await c.var.operator.getDecision(id);
    return c.json({ error: error.message, decision, accepted: false }, decision ? 409 : 404);
  }
}

async function openRunsOfTree(operator: Operator, anyRunId: string): Promise<Set<string>> {
  const [root] = await operator.chainOf(anyRunId);
  const runs = root ? await operator.listRuns({ treeId: root.runId, open: true }) : [];
  return new Set(runs.map((run) => run.runId));
}

async function viewOf(operator: Operator, request: ApprovalRequest | Question): Promise<RequestView> {
  const [chain, run] = await Promise.all([operator.chainOf(request.runId), operator.getRun(request.runId)]);
  const { text, omitted } = excerptOf(run?.task ?? "", taskChars);
  return { ...request, chain, task: omitted ? `${text}…` : text };
}
