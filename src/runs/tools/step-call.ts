import type { ResultEntry } from "../../core/entries.ts";
import { isRefusal, messageOf } from "../../core/errors.ts";
import { leastLength, textOf } from "../../core/json.ts";
import { limits } from "../../core/limits.ts";
import type { ToolCall } from "../../core/messages.ts";
import type { Checked } from "../../core/schema.ts";
import { head, sizeOfText } from "../../core/text.ts";
import { refusals, results } from "../../core/wording.ts";
import type { OpenStep } from "../../loop/state.ts";
import { parseArguments } from "../../schemas/arguments.ts";
import { isBuiltIn } from "../bindings/catalog.ts";
import type { Activation, Bindings } from "../execute/activation.ts";
import { executionOf } from "../execute/report.ts";
import { invoke, toolFailure } from "./invoke.ts";

/** A longer result is banked, and the model sees its head. */
const longestShown = 30_000;
const bankedHead = 8000;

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
    const returned = await invoke(caller, toolbox, {
      name: call.name,
      given: argumentsOf(step, index),
      index,
      history,
    });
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
    result.bankedSize = sizeOfText(text);
    result.text = results.banked(head(text, bankedHead), text.length, result.artifactId);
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
    cause = messageOf(thrown);
  }
  return wordingOf(toolName, toolFailure(toolName, cause));
}

function argumentsOf({ calls, truncated }: OpenStep, index: number): Checked {
  if (index >= limits.callsPerStep) return { ok: false, problem: refusals.tooManyCalls(limits.callsPerStep) };
  const text = calls[index]?.arguments ?? "";
  // No arguments would otherwise read as an empty object.
  if (truncated && index === calls.length - 1 && text.trim() === "") return { ok: false, problem: refusals.cutOff };
  return parseArguments(text);
}
