import { LegateError, messageOf, type Refusal, type RefusalCode, refusal } from "../../core/errors.ts";
import type { Checked } from "../../core/schema.ts";
import { clip } from "../../core/text.ts";
import { storePath, type ToolContext, type ToolDefinition } from "../../core/tool.ts";
import { refusals } from "../../core/wording.ts";
import { wasRequested } from "../../store/approvals.ts";
import { abandonOwnCalls } from "../../store/cancellation.ts";
import { LeaseLost } from "../../store/leases.ts";
import { type Caller, callIdOf, within } from "../base/caller.ts";
import { isBuiltIn, isTooDeep, type Toolbox } from "../bindings/catalog.ts";
import { seeThrough } from "../control/cancel.ts";
import { seekApproval } from "./approvals.ts";
import { claimResources } from "./claims.ts";

const longestError = 4000;

/** A call of a tool, as its caller made it. */
export interface Invocation {
  name: string;
  given: Checked;
  /** Its place in the open step, if a run's model made it. */
  index?: number;
  /** Present if an earlier process may have begun the call. */
  history?: { approved: boolean };
}

/** Whether an error ends the process's work on a run, as against one call's. */
export function isInterruption(error: unknown): boolean {
  return LegateError.is(error, "store-error") || LegateError.is(error, "disposed");
}

export function toolFailure(name: string, cause: string): Refusal {
  return refusal("failed", refusals.toolFailed(name, clip(cause, longestError)));
}

/** The path of every tool call: permission, validation, approval, claims, execution. Each "no" is a value. */
export function invoke(caller: Caller, toolbox: Toolbox, call: Invocation): Promise<unknown> {
  const { tracing } = caller.runtime;
  if (!tracing) return perform(caller, toolbox, call);
  const { name, given, index } = call;
  const id = index === undefined ? undefined : caller.run?.state.step?.calls[index]?.id;
  return tracing.tool({ name, id, input: given.ok ? given.value : undefined, parent: caller.span }, (span) => {
    caller.span = span;
    return perform(caller, toolbox, call);
  });
}

async function perform(caller: Caller, toolbox: Toolbox, call: Invocation): Promise<unknown> {
  const { name, given, history } = call;
  const offered = toolbox.tools.get(name);
  if (!offered) return refuseTool(caller, toolbox, name);
  try {
    const { tool, schema } = offered;
    const checking = given.ok ? schema.check(given.value) : given;
    const input = checking instanceof Promise ? await checking : checking;
    if (!input.ok) return refusal("invalid-input", refusals.badInput(name, input.problem));
    if (isBuiltIn(tool) && tool.repeatable === false && history) return refusal("failed", refusals.interrupted(name));
    if (isBuiltIn(tool)) return await tool.run(input.value, caller);
    caller.passive = false;
    if (tool.needsApproval || tool.claims || history) await clear(caller, call, tool, input.value);
    return await within(caller, () => tool.execute(input.value, contextOf(caller)));
  } catch (thrown) {
    if (stopsTheRun(caller, thrown)) throw thrown;
    const refused = LegateError.is(thrown) && !isInterruption(thrown) && thrown.code !== "provider-error";
    if (refused) return refusal(thrown.code as RefusalCode, clip(thrown.message, longestError));
    return toolFailure(name, messageOf(thrown));
  }
}

/** A tool may use another host, whose being disposed is only that tool's failure. */
function stopsTheRun({ runtime }: Caller, thrown: unknown): boolean {
  if (LegateError.is(thrown, "store-error")) return true;
  return LegateError.is(thrown, "disposed") && (runtime.closing || thrown instanceof LeaseLost);
}

function refuseTool({ runtime, lineage }: Caller, toolbox: Toolbox, name: string): Refusal {
  const tool = runtime.catalog.get(name);
  if (!tool) return refusal("not-found", refusals.unknownTool(clip(name, 100), [...toolbox.tools.keys()]));
  if (isTooDeep(tool, lineage.depth)) return refusal("depth-limit", refusals.depthLimit(tool.maxDepth));
  return refusal("not-allowed", refusals.notAllowed(name));
}

/** Throws the refusal of whatever stands between a valid call and its execution. */
async function clear(caller: Caller, call: Invocation, tool: ToolDefinition, input: unknown): Promise<void> {
  const { name, index, history } = call;
  const { run, runtime } = caller;
  // A call that was still waiting for its approval is known not to have begun. Only the store can say that it was,
  // since a `needsApproval` function may answer otherwise now.
  const waited = history && !history.approved && (await runtime.store.read(wasRequested, callIdOf(caller)));
  const mayHaveBegun = history && !waited && (history.approved || tool.needsApproval !== true);
  if (run && mayHaveBegun && !tool.idempotent) {
    await seeThrough(runtime, await runtime.store.write(abandonOwnCalls, run.lease, caller.key));
    throw new LegateError("failed", refusals.interrupted(name));
  }
  const asks =
    !history?.approved &&
    (waited ||
      (typeof tool.needsApproval === "function"
        ? await tool.needsApproval(input, contextOf(caller))
        : tool.needsApproval));
  if (asks) await seekApproval(caller, name, input);
  if (tool.claims) await claimResources(caller, await tool.claims(input, contextOf(caller)));
  if (asks && run && index !== undefined) {
    run.record({ type: "began", at: run.clock.now(), index });
    await run.commit();
  }
  caller.signal?.throwIfAborted();
  caller.ownSignal?.throwIfAborted();
}

function contextOf(caller: Caller): ToolContext {
  const { runtime, lineage, run, signal, ownSignal } = caller;
  return {
    ...caller.context,
    sessionId: lineage.sessionId,
    rootSessionId: lineage.rootSession,
    agentDepth: lineage.depth,
    runId: run?.id ?? `host:${runtime.node}:${lineage.sessionId}`,
    abortSignal:
      signal && ownSignal ? AbortSignal.any([signal, ownSignal]) : (ownSignal ?? signal ?? runtime.lifetime.signal),
    idempotencyKey: callIdOf(caller),
    [storePath]: runtime.store.path,
  };
}
