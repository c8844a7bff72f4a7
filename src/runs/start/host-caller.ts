import { callKeys } from "../../core/call-key.ts";
import { invalid, is } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import { accountScope, defaultSession, everyDefaultScope } from "../../core/session.ts";
import { accountOf } from "../../store/sessions.ts";
import { currentFrame } from "../base/call-frames.ts";
import { type Caller, innerKey } from "../base/caller.ts";
import { splitContext, withValues } from "../bindings/stored-context.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";

export interface CallOptions {
  account?: string;
  sessionId?: string;
  context?: Record<string, unknown>;
  abortSignal?: AbortSignal;
  /** Tells this call from others in the same tool call, so that a tool which is run again finds its runs again. */
  subject?: unknown;
}

const outsideAnyTurn = {
  turnId: "",
  conversation: "",
  ancestors: [],
  excluded: [],
  agents: [],
  budgets: [],
  runQuotas: [],
  costBound: false,
};

/** The caller behind a host method: the enclosing tool call if there is one, and otherwise the application. */
export function hostCaller(
  { node, binder }: Pick<RecoveryPorts, "node" | "binder">,
  options: CallOptions = {},
): Caller {
  const frame = currentFrame<Caller>();
  const enclosing = frame?.caller?.activity?.ended ? undefined : frame?.caller;
  const outer = enclosing?.node === node ? enclosing : undefined;
  const given = splitContext(options.context);
  const ambient = outer ? undefined : binder.hostContext;

  const sessionId =
    options.sessionId ?? given.sessionId ?? outer?.lineage.sessionId ?? ambient?.sessionId ?? defaultSession;
  is.key(sessionId, "sessionId");
  if (sessionId.startsWith(everyDefaultScope)) throw invalid(`A sessionId cannot begin with "${everyDefaultScope}".`);
  const depth = given.agentDepth ?? (outer?.lineage.depth ?? ambient?.agentDepth ?? 0) + (frame?.extraDepth ?? 0);
  const sameSession = outer?.lineage.sessionId === sessionId;
  const account = options.account ?? outer?.lineage.account;
  const inherited = outer?.context ?? binder.hostContext.context;
  // A tool may pass its whole context on. What the resolver gave is asked for again, and never stored.
  for (const [key, value] of Object.entries(outer?.resolved ?? {}))
    if (given.values[key] === value) delete given.values[key];
  if (account !== undefined && given.values.account === account) delete given.values.account;
  // In a run, the store takes an abort to all that the run's tools have started.
  const isImplied = (signal: AbortSignal): boolean =>
    !!outer?.run && (signal === outer.toolAbort?.signal || signal === outer.signal);
  const passed = options.abortSignal ?? given.abortSignal;
  const asked = passed && !isImplied(passed) ? passed : outer?.ownSignal;
  // The store links no run to another host's, so only a signal can carry that one's abort here.
  const foreign = outer ? undefined : (enclosing?.toolAbort?.signal ?? enclosing?.signal ?? enclosing?.ownSignal);
  return {
    node,
    lineage: {
      ...(outer?.lineage ?? { ...outsideAnyTurn, tools: binder.catalog.names }),
      account,
      sessionId,
      rootSession: sameSession ? outer.lineage.rootSession : sessionId,
      depth,
    },
    scope: sameSession ? outer.scope : account && sessionId === defaultSession ? accountScope(account) : sessionId,
    context: options.context ? withValues(inherited, given.values) : inherited,
    key: outer?.run ? innerKey(outer, options.subject) : callKeys.fresh(),
    run: outer?.run,
    models: outer?.models,
    activity: enclosing?.activity,
    signal: outer?.signal,
    ownSignal: asked && foreign ? AbortSignal.any([asked, foreign]) : (asked ?? foreign),
    listeners: outer?.listeners ?? [],
    span: node.tracing?.active() ?? enclosing?.span,
    isModel: false,
    passive: false,
    vouched: !enclosing?.run && depth > 0,
  };
}

/** Whether a caller names a session that nobody has checked it against yet. */
export function needsAccount({ lineage, run }: Caller): boolean {
  return (
    lineage.rootSession !== defaultSession &&
    (lineage.rootSession !== run?.spec.rootSession || lineage.account !== run.spec.account)
  );
}

/** Holds a caller to its session's account, which one that names none takes on. */
export async function joinAccount(caller: Caller): Promise<void> {
  const { node, lineage } = caller;
  const owner = await node.store.read(accountOf, node.host, lineage.rootSession);
  if (lineage.account !== undefined && owner !== undefined && owner !== lineage.account)
    throw othersSession(lineage.rootSession);
  if (owner) caller.lineage = { ...lineage, account: owner };
}

export function othersSession(sessionId: string): LegateError {
  return new LegateError(
    "not-found",
    `This account has no session "${sessionId}". Another has begun one of that name.`,
  );
}
