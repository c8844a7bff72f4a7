import { Hono } from "hono";
import { type ApprovalDecision, type ApprovalRequest, LegateError, type Operator, type RunInfo } from "../index.ts";
import { excerptOf } from "./conversation.ts";
import { bodyOf, type Env } from "./requests.ts";

/** A request for approval, with who asks and why. */
export interface RequestView extends ApprovalRequest {
  /** The run that asks and those above it, root first. Empty if the application itself asks. */
  chain: RunInfo[];
  /** The opening of the task of the run that asks. */
  task: string;
}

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
}

const requestsShown = 20;
const taskChars = 400;

export const approvals = new Hono<Env>()
  .get("/", async (c) => {
    const { operator } = c.var;
    const { session, tree, run } = c.req.query();
    const inTree = tree === undefined ? undefined : await openRunsOfTree(operator, tree);
    const open = (await operator.listApprovals())
      .filter(({ runId, sessionId }) => sessionId === (session ?? sessionId) && runId === (run ?? runId))
      .filter(({ runId }) => inTree?.has(runId) ?? true)
      .sort((a, b) => a.requestedAt - b.requestedAt);
    const requests = await Promise.all(open.slice(0, requestsShown).map((request) => viewOf(operator, request)));
    return c.json<ApprovalList>({ requests, total: open.length });
  })
  .get("/:id", async (c) => c.json<Verdict>({ decision: await c.var.operator.getDecision(c.req.param("id")) }))
  .post("/:id", async (c) => {
    const { operator } = c.var;
    const [id, wanted] = [c.req.param("id"), await bodyOf<ApprovalDecision>(c)];
    try {
      await operator.resolveApproval(id, wanted);
      return c.json<Verdict>({ decision: wanted, accepted: true });
    } catch (error) {
      if (!LegateError.is(error, "not-found")) throw error;
      const decision = await operator.getDecision(id);
      return c.json({ error: error.message, decision, accepted: false }, decision ? 409 : 404);
    }
  });

async function openRunsOfTree(operator: Operator, anyRunId: string): Promise<Set<string>> {
  const [root] = await operator.chainOf(anyRunId);
  const runs = root ? await operator.listRuns({ treeId: root.runId, open: true }) : [];
  return new Set(runs.map((run) => run.runId));
}

async function viewOf(operator: Operator, request: ApprovalRequest): Promise<RequestView> {
  const [chain, run] = await Promise.all([operator.chainOf(request.runId), operator.getRun(request.runId)]);
  const { text, omitted } = excerptOf(run?.task ?? "", taskChars);
  return { ...request, chain, task: omitted ? `${text}…` : text };
}
