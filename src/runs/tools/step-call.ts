import { callKeys } from "../../core/call-key.ts";
import type { ResultEntry } from "../../core/entries.ts";
import { newId } from "../../core/ids.ts";
import { limits } from "../../core/limits.ts";
import type { ToolCall } from "../../core/messages.ts";
import type { ToolExecution } from "../../core/run.ts";
import type { Checked } from "../../core/schema.ts";
import { head, sizeOfText } from "../../core/text.ts";
import { showsFiles } from "../../core/tool.ts";
import { refusals, results } from "../../core/wording.ts";
import type { OpenStep } from "../../loop/state.ts";
import type { FinishedCall } from "../../loop/waste.ts";
import { parseArguments } from "../../schemas/arguments.ts";
import { putFiles } from "../../store/files.ts";
import { type Caller, type LiveRun, writeFor } from "../base/caller.ts";
import { isBuiltIn, type Tool, type Toolbox } from "../bindings/toolbox.ts";
import { type Invoked, invoke } from "./invoke.ts";
import type { ToolPorts } from "./ports.ts";
import { type Shown, withoutContextSecrets } from "./present.ts";

/** A longer result is banked, and the model sees its head. */
const longestShown = 30_000;
const bankedHead = 8000;

/** Runs one call of the open step, and makes its result an entry. `inherited` is for a step that another process opened. */
export async function callToolOfStep(
  ports: ToolPorts,
  run: LiveRun,
  toolbox: Toolbox,
  index: number,
  inherited: boolean,
): Promise<ResultEntry> {
  const { state, clock } = run;
  const step = state.step as OpenStep;
  const call = step.calls[index] as ToolCall;
  const startedAt = clock.now();
  if (run.heard) run.emit({ type: "tool-call", callId: call.id, toolName: call.name, arguments: call.arguments });

  let caller!: Caller;
  const inStep = { index, id: call.id, deferred: step.deferred.has(index), began: step.began.has(index), inherited };
  const invoked = await run.call(callKeys.ofStep(state.replies, index), (made) => {
    caller = made;
    caller.toolCallId = call.id;
    return invoke(ports, made, toolbox, { name: call.name, given: argumentsOf(step, index), inStep });
  });
  const { text: shown, isError, code, files = caller.files?.map((part) => ({ part })) } = invoked.shown as Shown;
  // A failure that the abort itself caused says nothing about what the tool did.
  if (code === "failed") run.signal.throwIfAborted();

  const tool = toolbox.tools.get(call.name)?.tool;
  const builtIn = tool && isBuiltIn(tool) ? tool : undefined;
  const text = !tool || isBuiltIn(tool) || tool[showsFiles] ? shown : withoutContextSecrets(caller, shown);
  const result: ResultEntry = {
    type: "result",
    index,
    text,
    isError,
    code,
    startedAt,
    durationMs: clock.now() - startedAt,
    waited: caller.waited,
    mail: caller.mail,
    cutOff: invoked.cutOff,
    changed: tool && changeBy(tool, caller, invoked),
  };
  if (builtIn?.bookkeeping && !result.isError) result.bookkeeping = true;
  if (files?.length) {
    await writeFor(caller, putFiles, run.id, run.host, run.spec.rootSession, files);
    result.files = files.map(({ part }) => part);
  }
  if (text.length > longestShown && !builtIn?.bounded) {
    result.artifactId = await run.bank(`t${state.replies}.${index}`, text);
    result.bankedSize = sizeOfText(text);
    result.text = results.banked(head(text, bankedHead), text.length, result.artifactId);
  }
  if (run.heard) run.emit({ type: "tool-result", callId: call.id, ...executionOf({ call, result }) });
  return result;
}

/** A tool that does not say what it does may have changed anything. */
function changeBy(tool: Tool, caller: Caller, { input, shown }: Invoked): ResultEntry["changed"] {
  if (isBuiltIn(tool)) return caller.changed ? { surely: false, mark: newId() } : undefined;
  if (input === undefined || tool.readOnly || shown?.isError) return undefined;
  return { surely: !!(tool.ordered || tool.claims), mark: newId() };
}

function argumentsOf({ calls, truncated }: OpenStep, index: number): Checked {
  if (index >= limits.callsPerStep) return { ok: false, problem: refusals.tooManyCalls(limits.callsPerStep) };
  const { arguments: text, problem } = calls[index] as ToolCall;
  if (problem) return { ok: false, problem };
  // No arguments would otherwise read as an empty object.
  if (truncated && index === calls.length - 1 && text.trim() === "") return { ok: false, problem: refusals.cutOff };
  return parseArguments(text);
}

export function executionOf({ call, result }: FinishedCall): ToolExecution {
  const parsed = parseArguments(call.arguments);
  const { text, isError = false, startedAt, durationMs, code, artifactId } = result;
  return {
    toolName: call.name,
    params: parsed.ok ? parsed.value : call.arguments,
    resultText: text,
    isError,
    startedAt,
    durationMs,
    ...(code && { code }),
    ...(artifactId && { artifactId }),
  };
}
