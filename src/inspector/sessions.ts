import { Hono } from "hono";
import type { TreeInfo } from "../index.ts";
import { type Excerpt, excerptOf, summaryIn } from "./conversation.ts";
import { type Env, filterOf } from "./requests.ts";

/** The latest turns of a session, oldest first. */
export interface SessionPage {
  turns: { root: TreeInfo; asked: Excerpt; answer: Excerpt; summary?: Excerpt }[];
  hasEarlier: boolean;
}

const turnsPerPage = 20;

export const sessions = new Hono<Env>()
  // Each session is named by one of its runs, since fifty ids of sessions may not fit in an address.
  .get("/", async (c) => {
    const { operator } = c.var;
    const chains = await Promise.all((c.req.query("of") ?? "").split(",").map((runId) => operator.chainOf(runId)));
    const ids = [...new Set(chains.flatMap(([root]) => root?.sessionId ?? []))];
    return c.json(await Promise.all(ids.map((sessionId) => operator.sessionTotals(sessionId, filterOf(c)))));
  })
  .get("/turns", async (c) => {
    const { operator } = c.var;
    const { session: sessionId, before } = c.req.query();
    const roots = await operator.listTrees({ sessionId, before, kind: "turn", roots: true, limit: turnsPerPage + 1 });
    const turns = roots.slice(0, turnsPerPage).map(async (root) => {
      const { task = "", content = "" } = (await operator.getRun(root.runId)) ?? {};
      const offset = (await operator.runTimeline(root.runId)).summaryOffsets.at(-1);
      const [entry] = offset ? await operator.readJournal(root.runId, { offset, limit: 1 }) : [];
      return {
        root,
        asked: excerptOf(task),
        answer: excerptOf(content),
        summary: entry && excerptOf(summaryIn(entry)),
      };
    });
    return c.json<SessionPage>({
      turns: (await Promise.all(turns)).reverse(),
      hasEarlier: roots.length > turnsPerPage,
    });
  });
