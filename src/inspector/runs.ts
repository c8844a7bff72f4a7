import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Budget, Operator, RunDetail, RunNeeds, RunTimeline, TreeFilter } from "../index.ts";
import { type Excerpt, excerptOf, readConversation } from "./conversation.ts";
import { readEdits } from "./edits.ts";
import { bodyOf, type Env, filterOf, limitOf, numberOf } from "./requests.ts";

/** All that a run's panel shows, apart from its conversation and its report. */
export type RunView = RunTimeline &
  Omit<RunNeeds, "unread"> &
  Pick<RunDetail, "model" | "usage" | "report" | "error" | "extractionError" | "wasteSignals"> &
  Pick<RunDetail, "question" | "changed" | "conflicts" | "kept"> & {
    nextPlan?: Excerpt;
    unread: Excerpt[];
  };

export const runs = new Hono<Env>()
  .get("/", async (c) => {
    const { before, order, batchId } = c.req.query() as TreeFilter;
    const foldBatches = c.req.query("fold") === "true";
    const page = { before, order, batchId, foldBatches, offset: numberOf(c, "offset"), limit: limitOf(c) };
    return c.json(await c.var.operator.listTrees({ ...filterOf(c), ...page }));
  })
  .get("/:id", async (c) => c.json(await viewOf(c.var.operator, c.req.param("id"))))
  .get("/:id/tree", async (c) => {
    const runId = c.req.param("id");
    const request = { filter: filterOf(c), offset: numberOf(c, "offset"), limit: limitOf(c), around: runId };
    const openBatches = c.req.query("fold") === "true" ? (c.req.query("batches")?.split(",") ?? []) : undefined;
    return c.json(await c.var.operator.treeTimeline(runId, { ...request, openBatches }));
  })
  .get("/:id/conversation", async (c) => {
    const offset = c.req.query("offset") === "last" ? "last" : (numberOf(c, "offset") ?? 0);
    return c.json(await readConversation(c.var.operator, c.req.param("id"), offset, c.req.query("whole") === "true"));
  })
  .get("/:id/edits", async (c) => c.json(await readEdits(c.var.operator, c.var.root, c.req.param("id"))))
  .post("/:id/cancel", async (c) => c.json({ cancelled: await c.var.operator.cancel(c.req.param("id")) }))
  .post("/:id/steer", async (c) =>
    c.json(await c.var.operator.steer(c.req.param("id"), (await bodyOf<{ message: string }>(c)).message)),
  )
  .post("/:id/budget", async (c) => {
    await c.var.operator.raiseBudget(c.req.param("id"), await bodyOf<Budget>(c));
    return c.json({});
  })
  .post("/:id/continue", async (c) => {
    const { operator } = c.var;
    const { guidance } = await bodyOf<{ guidance?: string }>(c);
    const run = await viewOf(operator, c.req.param("id"));
    const obstacle = obstacleTo(run);
    if (obstacle) throw new HTTPException(409, { message: obstacle });
    await operator.continue(run.runId, guidance);
    // Its handle may turn out to have expired.
    return c.json({ stopReason: (await operator.runTimeline(run.runId)).stopReason });
  });

async function viewOf(operator: Operator, runId: string): Promise<RunView> {
  const timeline = await operator.runTimeline(runId);
  const [detail, needs] = await Promise.all([operator.getRun(runId), operator.needsOf(runId)]);
  if (!detail) throw new HTTPException(404, { message: `The run ${runId} has just been pruned.` });
  const { model, usage, report, error, extractionError, wasteSignals, nextPlan } = detail;
  const { question, changed, conflicts, kept } = detail;
  return {
    ...timeline,
    ...needs,
    ...{ model, usage, report, error, extractionError, wasteSignals, question, changed, conflicts, kept },
    nextPlan: nextPlan ? excerptOf(nextPlan) : undefined,
    unread: needs.unread.map((message) => excerptOf(message)),
  };
}

/** Why continuing a run would do nothing. */
function obstacleTo({ phase, abandoned, lacksBudget }: RunView): string | undefined {
  if (phase !== "paused") return `Only a paused run can be continued, and this one is ${phase}.`;
  if (abandoned) return "Its host had no name and has gone, so no process could take it up. It can only be cancelled.";
  return lacksBudget ? "Its budget is spent, so it would pause again at once. Raise the budget first." : undefined;
}
