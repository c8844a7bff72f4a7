import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import {
  type ApprovalDecision,
  type ApprovalRequest,
  limits,
  type Operator,
  type Overview,
  type RunDetail,
  type RunFilter,
  type RunTimeline,
} from "../index.ts";
import { type Excerpt, excerptOf, readConversation } from "./conversation.ts";

export interface InspectorStatus extends Overview {
  /** The oldest of the open requests, each with its whole input as JSON text, since that is what a person approves. */
  approvals: (Omit<ApprovalRequest, "input"> & { input: string })[];
  approvalCount: number;
}

export type RunView = RunTimeline &
  Pick<RunDetail, "model" | "usage" | "report" | "error" | "extractionError" | "wasteSignals"> & { nextPlan?: Excerpt };

const approvalsShown = 20;
const mostRows = 500;
/** Room for the longest message that a run takes, with every character escaped. */
const mostBodyBytes = limits.taskChars * 6 + 1024;

/** The operator checks every value, so what arrives is passed on as it is. */
export function api(operator: Operator): Hono {
  const app = new Hono();
  const tooLarge = (c: Context): Response => c.json({ error: `A request holds at most ${mostBodyBytes} bytes.` }, 413);
  app.post("*", bodyLimit({ maxSize: mostBodyBytes, onError: tooLarge }));

  app.get("/status", async (c) => {
    const [overview, open] = await Promise.all([operator.overview(), operator.listApprovals()]);
    const approvals = open
      .sort((a, b) => a.requestedAt - b.requestedAt)
      .slice(0, approvalsShown)
      .map((request) => ({ ...request, input: JSON.stringify(request.input, null, 2) ?? "" }));
    return c.json<InspectorStatus>({ ...overview, approvals, approvalCount: open.length });
  });

  app.get("/runs", async (c) =>
    c.json(await operator.listTrees({ ...filterOf(c), before: c.req.query("before"), limit: limitOf(c) })),
  );

  app.get("/runs/:id", async (c) => {
    const timeline = await operator.runTimeline(c.req.param("id"));
    const detail = await operator.getRun(timeline.runId);
    if (!detail) return c.notFound();
    const { model, usage, report, error, extractionError, wasteSignals, nextPlan } = detail;
    const view: RunView = { ...timeline, model, usage, report, error, extractionError, wasteSignals };
    return c.json({ ...view, nextPlan: nextPlan ? excerptOf(nextPlan) : undefined });
  });

  app.get("/runs/:id/tree", async (c) => {
    const runId = c.req.param("id");
    const request = { filter: filterOf(c), offset: numberOf(c, "offset"), limit: limitOf(c), around: runId };
    return c.json(await operator.treeTimeline(runId, request));
  });

  app.get("/runs/:id/conversation", async (c) =>
    c.json(
      await readConversation(operator, c.req.param("id"), numberOf(c, "offset") ?? 0, c.req.query("whole") === "true"),
    ),
  );

  app.get("/artifacts/:id", async (c) =>
    c.json(
      await operator.readPage(c.req.param("id"), { offset: numberOf(c, "offset"), search: c.req.query("search") }),
    ),
  );

  app.post("/runs/:id/cancel", async (c) => c.json({ cancelled: await operator.cancel(c.req.param("id")) }));

  app.post("/runs/:id/steer", async (c) =>
    c.json(await operator.steer(c.req.param("id"), (await bodyOf<{ message: string }>(c)).message)),
  );

  app.post("/runs/:id/continue", async (c) => {
    const { guidance } = await bodyOf<{ guidance?: string }>(c);
    const { runId, phase } = await operator.runTimeline(c.req.param("id"));
    if (phase !== "paused")
      throw new HTTPException(409, { message: `Only a paused run can be continued, and this one is ${phase}.` });
    await operator.continue(runId, guidance);
    // Its handle may turn out to have expired.
    return c.json({ stopReason: (await operator.runTimeline(runId)).stopReason });
  });

  app.post("/approvals/:id", async (c) => {
    await operator.resolveApproval(c.req.param("id"), await bodyOf<ApprovalDecision>(c));
    return c.json({});
  });
  return app;
}

function filterOf(c: Context): RunFilter {
  const { search, session, phase, status, open } = c.req.query();
  return { search, sessionId: session, phase, status, open: open === "true" } as RunFilter;
}

function numberOf(c: Context, name: string): number | undefined {
  const text = c.req.query(name);
  if (text === undefined || /^\d{1,9}$/.test(text)) return text ? Number(text) : undefined;
  throw new HTTPException(400, { message: `${name} must be a whole number of up to nine digits.` });
}

function limitOf(c: Context): number {
  return Math.min(numberOf(c, "limit") ?? 100, mostRows);
}

async function bodyOf<Body>(c: Context): Promise<Body> {
  const text = await c.req.text();
  try {
    return Object(JSON.parse(text || "{}"));
  } catch {
    throw new HTTPException(400, { message: "The request's body must be JSON." });
  }
}
