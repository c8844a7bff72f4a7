import type { ResultEntry } from "../../core/entries.ts";
import { isRefusal, LegateError, type Refusal, type RefusalCode, refusal } from "../../core/errors.ts";
import type { Checked } from "../../core/schema.ts";
import { clip } from "../../core/text.ts";
import type { Tracing } from "../../core/tracing.ts";
import { refusals } from "../../core/wording.ts";
import { decideApproval, findRequest } from "../../store/approvals.ts";
import { LeaseLost } from "../../store/leases.ts";
import { type Caller, callIdOf } from "../base/caller.ts";
import { unlessCutOff } from "../base/until.ts";
import { isTooDeep } from "../bindings/catalog.ts";
import { isBuiltIn, type Tool, type Toolbox } from "../bindings/toolbox.ts";
import { abandonCall } from "../control/cancel.ts";
import { clear } from "./clearance.ts";
import type { ToolPorts } from "./ports.ts";
import { afterHook, type Shown, shownError, shownOutput, shownValue, toolFailure } from "./present.ts";
import { runTool } from "./run-tool.ts";

/** A call of a tool, as its caller made it. */
export interface Invocation {
  name: string;
  given: Checked;
  /** Present if a run's model made it. */
  inStep?: {
    index: number;
    id: string;
    /** Whether its reply left it to begin later, and whether the journal says that it has. */
    deferred: boolean;
    began: boolean;
    /** Whether its step was open before this process had the run. */
    inherited: boolean;
  };
}

export interface Invoked extends Pick<ResultEntry, "cutOff"> {
  /** The tool's own value, or a refusal. */
  value: unknown;
  /** What the tool was given, if it ran. */
  input?: unknown;
  /** Present for a model's call. */
  shown?: Shown;
}

/** Whether an error ends the process's work on a run, as against one call's. */
export function isInterruption(error: unknown): boolean {
  return LegateError.is(error, "store-error") || LegateError.is(error, "disposed");
}

/** The path of every tool call: permission, validation, hook, approval, claims, execution. Each "no" is a value. */
export function invoke(ports: ToolPorts, caller: Caller, toolbox: Toolbox, call: Invocation): Promise<Invoked> {
  const { tracing } = caller.node;
  const work = (): Promise<Invoked> =>
    perform(ports, caller, toolbox, call).then((invoked) => present(ports, caller, toolbox, call, invoked));
  return tracing ? traced(tracing, caller, call, work) : work();
}

async function traced(
  tracing: Tracing,
  caller: Caller,
  { name, given, inStep }: Invocation,
  work: () => Promise<Invoked>,
): Promise<Invoked> {
  let invoked!: Invoked;
  await tracing.tool(
    { name, id: inStep?.id, input: given.ok ? given.value : undefined, parent: caller.span },
    async (span) => {
      caller.span = span;
      invoked = await work();
      return invoked.value;
    },
  );
  return invoked;
}

async function perform(ports: ToolPorts, caller: Caller, toolbox: Toolbox, call: Invocation): Promise<Invoked> {
  const { name, given, inStep } = call;
  const { node } = caller;
  const offered = toolbox.tools.get(name);
  const asked = inStep?.inherited ? await node.store.read(findRequest, callIdOf(caller)) : undefined;
  // A call that was put to an approver has not begun until the journal says so. Format 1 has no other sign of that.
  const mayHaveBegun = inStep?.inherited && (inStep.began || !(inStep.deferred || asked));
  /** Whatever keeps a call from running now, one that began before may have taken effect. */
  const refuse = async (value: Refusal): Promise<Invoked> => {
    // Nobody need be asked any more, and a decision shows after a crash that the call never began.
    if (asked)
      await node.store.write(decideApproval, undefined, asked.id, { approved: false, reason: refusals.noLongerValid });
    if (!mayHaveBegun) return { value };
    await abandonCall(ports, caller);
    return { value: refusal("failed", refusals.interrupted(name)), cutOff: "begun" };
  };
  if (!offered || (mayHaveBegun && !isRepeatable(offered.tool)))
    return refuse(refuseTool(ports, caller, toolbox, name));

  const { tool, schema } = offered;
  let input: unknown;
  try {
    const checking = given.ok ? schema.check(given.value) : given;
    const checked = checking instanceof Promise ? await checking : checking;
    if (!checked.ok) return await refuse(refusal("invalid-input", refusals.badInput(name, checked.problem)));
    input = checked.value;
    const isGuarded = asked || ports.hooks.beforeTool || tool.needsApproval || "claims" in tool;
    if (isGuarded || inStep?.deferred) {
      if (isGuarded)
        input = await unlessCutOff(caller, clear(ports, caller, { toolName: name, tool, schema, input, asked }));
      await begin(caller, call, !!asked);
    }
  } catch (thrown) {
    if (isInterruption(thrown)) throw thrown;
    return refuse(refusalFor(caller, name, thrown));
  }
  try {
    return {
      input,
      value: await (isBuiltIn(tool) ? tool.run(input, caller) : runTool(ports, caller, name, tool, input)),
    };
  } catch (thrown) {
    if (isBuiltIn(tool) ? isInterruption(thrown) : stopsTheRun(caller, thrown)) throw thrown;
    return { input, value: refusalFor(caller, name, thrown) };
  }
}

function isRepeatable(tool: Tool): boolean {
  return isBuiltIn(tool)
    ? tool.repeatable !== false
    : !!(tool.idempotent ?? (tool.readOnly || (tool as { replay?: string }).replay === "safe"));
}

/** A call that had to wait takes its slot back, and says in the journal that it begins. */
async function begin(
  { run, activity, signal, ownSignal }: Caller,
  { inStep }: Invocation,
  wasAsked: boolean,
): Promise<void> {
  await activity?.resume();
  signal?.throwIfAborted();
  ownSignal?.throwIfAborted();
  if (!run || !inStep || inStep.began || !(inStep.deferred || wasAsked)) return;
  run.record({ type: "began", at: run.clock.now(), index: inStep.index });
  await run.commit();
  signal?.throwIfAborted();
}

function refusalFor(caller: Caller, name: string, thrown: unknown): Refusal {
  const refused = LegateError.is(thrown) && !isInterruption(thrown) && thrown.code !== "provider-error";
  const words = shownError(caller, thrown);
  return refused ? refusal(thrown.code as RefusalCode, words) : toolFailure(name, words);
}

/** A tool may use another host, whose failing store or disposal is only that tool's failure. */
function stopsTheRun({ node }: Caller, thrown: unknown): boolean {
  return (
    node.isOwnStoreError(thrown) ||
    (LegateError.is(thrown, "disposed") && (node.closing || thrown instanceof LeaseLost))
  );
}

function refuseTool({ binder }: ToolPorts, { lineage }: Caller, toolbox: Toolbox, name: string): Refusal {
  const tool = binder.catalog.get(name);
  if (!tool) return refusal("not-found", refusals.unknownTool(clip(name, 100), [...toolbox.tools.keys()]));
  if (isTooDeep(tool, lineage.depth)) return refusal("depth-limit", refusals.depthLimit(tool.maxDepth));
  return refusal("not-allowed", refusals.notAllowed(name));
}

/** Words a result for a model and for the hook. From here on, `value` holds nothing that either of them left out. */
function present(
  ports: ToolPorts,
  caller: Caller,
  toolbox: Toolbox,
  call: Invocation,
  invoked: Invoked,
): Invoked | Promise<Invoked> {
  const { name, given, inStep } = call;
  const { value, input, cutOff } = invoked;
  const tool = toolbox.tools.get(name)?.tool;
  const convert =
    inStep && tool && !isBuiltIn(tool) && tool.toModelOutput && !isRefusal(value)
      ? tool.toModelOutput?.bind(tool)
      : undefined;
  if (!convert && !ports.hooks.afterTool)
    return inStep ? { value, input, cutOff, shown: shownValue(name, value) } : invoked;
  return (async () => {
    let shown: Shown;
    try {
      const output = await convert?.({ toolCallId: inStep?.id ?? "", input, output: value });
      shown = convert ? await shownOutput(caller, name, output as NonNullable<typeof output>) : shownValue(name, value);
    } catch (thrown) {
      shown = shownValue(name, toolFailure(name, shownError(caller, thrown)));
    }
    const changed =
      ports.hooks.afterTool &&
      (await afterHook(ports, caller, name, input ?? (given.ok ? given.value : undefined), shown));
    if (!changed && !convert) return { ...invoked, shown };
    shown = changed ?? shown;
    return { ...invoked, shown, value: shown.isError ? refusal(shown.code ?? "failed", shown.text) : shown.text };
  })();
}
