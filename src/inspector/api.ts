import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { limits, type Overview } from "../index.ts";
import { approvals, openRequests } from "./approvals.ts";
import { isPicture } from "./pictures.ts";
import { type Env, limitOf, numberOf } from "./requests.ts";
import { runs } from "./runs.ts";
import { sessions } from "./sessions.ts";

/** What the top bar shows. */
export interface InspectorStatus extends Overview {
  /** The open requests for approval and questions. */
  approvalCount: number;
}

/** Room for the longest message that a run takes, with every character escaped. */
const mostBodyBytes = limits.taskChars * 6 + 1024;

function tooLarge(c: Context): Response {
  return c.json({ error: `A request holds at most ${mostBodyBytes} bytes.` }, 413);
}

export const api = new Hono<Env>()
  .post("*", bodyLimit({ maxSize: mostBodyBytes, onError: tooLarge }))
  .route("/runs", runs)
  .route("/sessions", sessions)
  .route("/approvals", approvals)
  .get("/status", async (c) => {
    const [overview, open] = await Promise.all([c.var.operator.overview(), openRequests(c.var.operator)]);
    return c.json<InspectorStatus>({ ...overview, approvalCount: open.length });
  })
  .get("/accounts", async (c) =>
    c.json(await c.var.operator.listAccounts({ offset: numberOf(c, "offset"), limit: limitOf(c) })),
  )
  // Only a picture keeps its type, so that no stored file can run as a page of this origin.
  .get("/files/:id", async (c) => {
    const { mediaType, data } = await c.var.operator.readFile(c.req.param("id"));
    const type = isPicture(mediaType) ? mediaType : "application/octet-stream";
    return c.body(new Uint8Array(data), 200, { "Content-Type": type, "Content-Disposition": "attachment" });
  })
  .get("/artifacts/:id", async (c) => {
    const request = { offset: numberOf(c, "offset"), search: c.req.query("search") };
    return c.json(await c.var.operator.readPage(c.req.param("id"), request));
  });
