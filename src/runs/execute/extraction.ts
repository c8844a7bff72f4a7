import { Halt } from "../../core/abort.ts";
import { messageOf } from "../../core/errors.ts";
import { isJson } from "../../core/json.ts";
import { type Message, userMessage } from "../../core/messages.ts";
import type { RunSpec } from "../../core/run.ts";
import type { CompiledSchema } from "../../core/schema.ts";
import { clip } from "../../core/text.ts";
import { prompts } from "../../core/wording.ts";
import { callModel } from "../../loop/call-model.ts";
import type { Prompt } from "../../loop/prompt.ts";
import { recoverJson } from "../../schemas/recover.ts";
import { bind } from "../bindings/binder.ts";
import { isInterruption } from "../tools/invoke.ts";
import type { Activation } from "./activation.ts";

/** `json` is the value if that can be stored, and otherwise the JSON that the schema made it from. */
export type Extracted = { ok: true; json: unknown } | { ok: false; problem: string; starved?: boolean };

const evidenceChars = { least: 1000, most: 120_000 };

/** Gets schema-valid data from the answer, or else from passes with no tools over the evidence. */
export async function extract(run: Activation): Promise<Extracted> {
  const { state, spec } = run;
  const { maxRetries, timeoutMs, schema: json } = spec.extraction as NonNullable<RunSpec["extraction"]>;
  if (state.narrative.length === 0 && state.calls.length === 0)
    return { ok: false, problem: "The run left no evidence." };
  const cancelTimer = run.clock.after(timeoutMs, () => run.halt("time-limit"));
  try {
    run.bindings ??= await bind(run.runtime, run.id, spec);
    const schema = run.bindings.extractionSchema as CompiledSchema;
    let extracted = await read(run, schema, state.answer);
    if (extracted.ok || run.control.cancel === "aborted") return extracted;

    run.renew();
    const messages: Message[] = [];
    const prompt = { system: prompts.extractor(json), messages, tools: [], shrink: openWithEvidence(run, messages) };
    for (let pass = 0; pass <= maxRetries && !extracted.ok; pass++) {
      // A pass that was journalled before a crash is not made again.
      const text = state.leg.drafts[pass] ?? (await draft(run, prompt));
      extracted = await read(run, schema, text);
      if (extracted.ok) break;
      if (text.trim()) messages.push({ role: "assistant", text, toolCalls: [] });
      messages.push(userMessage(prompts.repair(extracted.problem)));
    }
    return extracted;
  } catch (thrown) {
    if (isInterruption(thrown) && run.runtime.named) throw thrown;
    if (!(thrown instanceof Halt)) return { ok: false, problem: messageOf(thrown) };
    return {
      ok: false,
      problem: thrown.reason === "time-limit" ? `Extraction took over ${timeoutMs} ms.` : thrown.message,
      starved: thrown.reason === "budget",
    };
  } finally {
    cancelTimer();
  }
}

/** Makes the evidence the first message, and gives the way to halve it when the provider finds it too long. */
function openWithEvidence(run: Activation, messages: Message[]): Prompt["shrink"] {
  let text = evidenceOf(run, Math.min(evidenceChars.most, (run.route.info.contextWindow ?? Infinity) * 2));
  messages[0] = userMessage(text);
  return async () => {
    if (text.length < evidenceChars.least * 2) return false;
    text = evidenceOf(run, Math.floor(text.length / 2));
    messages[0] = userMessage(text);
    return true;
  };
}

async function draft(run: Activation, prompt: Prompt): Promise<string> {
  const { message, finishReason, usage, startedAt, durationMs } = await callModel(run, prompt);
  run.record({ type: "draft", text: message.text, usage, startedAt, durationMs });
  if (finishReason === "budget") throw Halt.for("budget");
  return message.text;
}

async function read(run: Activation, schema: CompiledSchema, text: string): Promise<Extracted> {
  let problem: string | undefined;
  for (const candidate of await recoverJson(text)) {
    const checked = await schema.check(candidate);
    if (checked.ok) {
      run.data = checked.value;
      return { ok: true, json: isJson(checked.value) ? checked.value : candidate };
    }
    problem ??= checked.problem;
  }
  return { ok: false, problem: problem ?? "The reply holds no JSON." };
}

/** The worker's words come first in the room there is, and its tool results share the rest. */
function evidenceOf({ state, spec }: Activation, room: number): string {
  const task = clip(spec.task, Math.floor(room / 4));
  const words = clip(state.narrative.toReversed().join("\n\n"), Math.floor(room / 2));
  const left = room - task.length - words.length;
  const calls = state.calls.filter(({ result }) => !result.bookkeeping).slice(-Math.ceil(left / 200));
  const results = calls.map(({ call, result }) =>
    clip(`${call.name}(${call.arguments}):\n${result.text}`, Math.floor(left / calls.length)),
  );
  return [`Task:\n${task}`, ...results, words && `The worker's notes, latest first:\n${words}`]
    .filter(Boolean)
    .join("\n\n");
}
