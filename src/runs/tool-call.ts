import type { ResultEntry } from "../core/entries.ts";
import { isRefusal, LegateError, messageOf, type Refusal, type RefusalCode, refusal } from "../core/errors.ts";
import { leastLength, textOf } from "../core/json.ts";
import { limits } from "../core/limits.ts";
import type { ToolCall } from "../core/messages.ts";
import type { Checked } from "../core/schema.ts";
import { clip, head } from "../core/text.ts";
import { storePath, type ToolContext, type ToolDefinition } from "../core/tool.ts";
import { refusals, results } from "../core/wording.ts";
import type { OpenStep } from "../loop/state.ts";
import { parseArguments } from "../schemas/arguments.ts";
import { wasRequested } from "../store/approvals.ts";
import { abandonCalls } from "../store/control.ts";
import { LeaseLost } from "../store/leases.ts";
import type { Activation, Bindings } from "./activation.ts";
import { seekApproval } from "./approvals.ts";
import { type Caller, callIdOf, within, writeFor } from "./caller.ts";
import { seeThrough } from "./cancel.ts";
import { isBuiltIn, isTooDeep, type Toolbox } from "./catalog.ts";
import { claimResources } from "./claims.ts";
import { executionOf } from "./report.ts";

/** A longer result is banked, and the model sees its head. */
const longestShown = 30_000;
const bankedHead = 8000;
const longestError = 4000;

/** Whether an error ends the process's work on a run, as against one call's. */
export function isInterruption(error: unknown): boolean {
  return LegateError.is(error, "store-error") || LegateError.is(error, "disposed");
}

/** Runs one call of the open step, and words its result for the model. */
export async function callToolOfStep(run: Activation, index: number): Promise<ResultEntry> {
  const { state, clock } = run;
  const { toolbox } = run.bindings as Bindings;
  const step = state.step as OpenStep;
  const call = step.calls[index] as ToolCall;
  const name = `${state.replies}.${index}`;
  const startedAt = clock.now();
  if (run.heard) run.emit({ type: "tool-call", callId: call.id, toolName: call.name, arguments: call.arguments });

  let waited: ResultEntry["waited"];
  const value = await run.call(`${name}/`, async (caller) => {
    const history = step === run.inheritedStep ? { approved: step.approved.includes(index) } : undefined;
    const returned = await invoke(caller, toolbox, call.name, argumentsOf(step, index), { index, history });
    waited = caller.waited;
    return returned;
  });
  const worded = wordingOf(call.name, value);
  const { text } = worded;
  // A failure that the abort itself caused says nothing about what the tool did.
  if (worded.code === "failed") run.signal.throwIfAborted();

  const tool = toolbox.tools.get(call.name)?.tool;
  const builtIn = tool && isBuiltIn(tool) ? tool : undefined;
  const result: ResultEntry = {
    type: "result",
    index,
    ...worded,
    startedAt,
    durationMs: clock.now() - startedAt,
    waited,
  };
  if (builtIn?.bookkeeping && !result.isError) result.bookkeeping = true;
  if (text.length > longestShown && !builtIn?.bounded) {
    result.artifactId = await run.bank(`t${name}`, text);
    // A copy, since a slice would keep the whole text alive.
    result.text = results.banked(structuredClone(head(text, bankedHead)), text.length, result.artifactId);
  }
  if (run.heard) run.emit({ type: "tool-result", callId: call.id, ...executionOf({ call, result }) });
  return result;
}

/** A value that is too large, or that throws when it is read, is the tool's failure. */
function wordingOf(toolName: string, value: unknown): Pick<ResultEntry, "text" | "isError" | "code"> {
  const most = limits.toolResultChars;
  let cause = refusals.resultTooLarge(most);
  try {
    const text = leastLength(value, most) > most ? undefined : textOf(value) || results.nothing;
    if (text !== undefined && text.length <= most) {
      if (!isRefusal(value)) return { text };
      return { text, isError: true, code: typeof value.code === "string" ? value.code : undefined };
    }
  } catch (thrown) {
    cause = clip(messageOf(thrown), longestError);
  }
  return wordingOf(toolName, refusal("failed", refusals.toolFailed(toolName, cause)));
}

function argumentsOf({ calls, truncated }: OpenStep, index: number): Checked {
  if (index >= limits.callsPerStep) return { ok: false, problem: refusals.tooManyCalls(limits.callsPerStep) };
  const text = calls[index]?.arguments ?? "";
  // No arguments would otherwise read as an empty object.
  if (truncated && index === calls.length - 1 && text.trim() === "") return { ok: false, problem: refusals.cutOff };
  return parseArguments(text);
}

/** A call's place in its run's journal. */
interface Attempt {
  index: number;
  /** Present if an earlier process may have begun the call. */
  history: { approved: boolean } | undefined;
}

/** The path of every tool call: permission, validation, approval, claims, execution. Each "no" is a value. */
export function invoke(
  caller: Caller,
  toolbox: Toolbox,
  name: string,
  given: Checked,
  attempt?: Attempt,
): Promise<unknown> {
  const { tracing } = caller.runtime;
  if (!tracing) return perform(caller, toolbox, name, given, attempt);
  const id = attempt && caller.run?.state.step?.calls[attempt.index]?.id;
  return tracing.tool({ name, id, input: given.ok ? given.value : undefined, parent: caller.span }, (span) => {
    caller.span = span;
    return perform(caller, toolbox, name, given, attempt);
  });
}

async function perform(
  caller: Caller,
  toolbox: Toolbox,
  name: string,
  given: Checked,
  attempt?: Attempt,
): Promise<unknown> {
  const offered = toolbox.tools.get(name);
  if (!offered) return refuseTool(caller, toolbox, name);
  try {
    const { tool, schema } = offered;
    const checking = given.ok ? schema.check(given.value) : given;
    const input = checking instanceof Promise ? await checking : checking;
    if (!input.ok) return refusal("invalid-input", refusals.badInput(name, input.problem));
    if (isBuiltIn(tool) && tool.repeatable === false && attempt?.history)
      return refusal("failed", refusals.interrupted(name));
    if (isBuiltIn(tool)) return await tool.run(input.value, caller);
    caller.passive = false;
    if (tool.needsApproval || tool.claims || attempt?.history) await clear(caller, name, tool, input.value, attempt);
    return await within(caller, () => tool.execute(input.value, contextOf(caller)));
  } catch (thrown) {
    if (
      LegateError.is(thrown, "store-error") ||
      (isInterruption(thrown) && (caller.runtime.closing || thrown instanceof LeaseLost))
    )
      throw thrown;
    const refused = LegateError.is(thrown) && !isInterruption(thrown) && thrown.code !== "provider-error";
    if (refused) return refusal(thrown.code as RefusalCode, clip(thrown.message, longestError));
    return refusal("failed", refusals.toolFailed(name, clip(messageOf(thrown), longestError)));
  }
}

function refuseTool({ runtime, lineage }: Caller, toolbox: Toolbox, name: string): Refusal {
  const tool = runtime.catalog.get(name);
  if (!tool) return refusal("not-found", refusals.unknownTool(clip(name, 100), [...toolbox.tools.keys()]));
  if (isTooDeep(tool, lineage.depth)) return refusal("depth-limit", refusals.depthLimit(tool.maxDepth));
  return refusal("not-allowed", refusals.notAllowed(name));
}

/** Throws the refusal of whatever stands between a valid call and its execution. */
async function clear(
  caller: Caller,
  name: string,
  tool: ToolDefinition,
  input: unknown,
  attempt: Attempt | undefined,
): Promise<void> {
  const { run, runtime } = caller;
  const history = attempt?.history;
  // A call that was still waiting for its approval is known not to have begun. Only the store can say that it was,
  // since a `needsApproval` function may answer otherwise now.
  const waited = history && !history.approved && (await runtime.store.read(wasRequested, callIdOf(caller)));
  if (run && history && !waited && !tool.idempotent && (history.approved || tool.needsApproval !== true)) {
    await seeThrough(runtime, await writeFor(caller, abandonCalls, run.id, caller.key));
    throw new LegateError("failed", refusals.interrupted(name));
  }
  const asks =
    !history?.approved &&
    (waited || (typeof tool.needsApproval === "function" ? await tool.needsApproval(input) : tool.needsApproval));
  if (asks) await seekApproval(caller, name, input);
  if (tool.claims) await claimResources(caller, await tool.claims(input));
  if (asks && run && attempt) {
    run.record({ type: "approved", at: run.clock.now(), index: attempt.index });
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
    agentDepth: lineage.depth,
    runId: run?.id ?? `host:${runtime.node}:${lineage.sessionId}`,
    abortSignal:
      signal && ownSignal ? AbortSignal.any([signal, ownSignal]) : (ownSignal ?? signal ?? runtime.lifetime.signal),
    idempotencyKey: callIdOf(caller),
    [storePath]: runtime.store.path,
  };
}
