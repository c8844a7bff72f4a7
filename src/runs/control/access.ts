import { isKey } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import { defaultSession } from "../../core/session.ts";
import { refusals } from "../../core/wording.ts";
import { conversationOf } from "../../store/control.ts";
import { findRun, type RunInfo } from "../../store/queries.ts";
import type { Caller } from "../base/caller.ts";

/**
 * Whether `caller` may see what that host stored for that session. Strangers may share the default session, so there a
 * model sees only what its own conversation stored, and what host code did outside any run.
 */
export async function mayReach(caller: Caller, host: string, session: string, ownerRunId?: string): Promise<boolean> {
  const { node, lineage, isModel, isOperator } = caller;
  if (isOperator) return true;
  if (host !== node.host) return false;
  if (!isModel) return true;
  if (session !== lineage.rootSession) return false;
  if (session !== defaultSession || !lineage.conversation || lineage.unpartitioned || !ownerRunId) return true;
  return ((await node.store.read(conversationOf, ownerRunId)) ?? lineage.conversation) === lineage.conversation;
}

/** The run with this id, if the caller may see it. Another session's is not found, just as one that never was. */
export async function findVisible(caller: Caller, runId: string, what: "run" | "handle"): Promise<RunInfo> {
  const info = isKey(runId) ? await caller.node.store.read(findRun, runId) : undefined;
  if (info && (what === "run" || info.kind === "worker") && (await mayReach(caller, info.host, info.sessionId, runId)))
    return info;
  throw new LegateError("not-found", refusals.notFound(what, String(runId)));
}
