import { Halt } from "../../core/abort.ts";
import { messageOf } from "../../core/errors.ts";
import { type Message, userMessage } from "../../core/messages.ts";
import type { RunSpec } from "../../core/run.ts";
import type { CompiledSchema } from "../../core/schema.ts";
import { clip } from "../../core/text.ts";
import { prompts } from "../../core/wording.ts";
import { callModel } from "../../loop/call-model.ts";
import type { Prompt } from "../../loop/prompt.ts";
import { findData } from "../../schemas/find-data.ts";
import { isInterruption } from "../tools/invoke.ts";
import type { Activation } from "./activation.ts";
import { answerOf, hasWorked } from "./answer.ts";
import type { Extracted } from "./outcome.ts";
import type { ExecutionPorts } from "./ports.ts";

const schemaLost =
  "The data could not be checked, since its schema has rules that were not stored and the process that had it is gone. Register the agent, so that a new process has its schema too.";
const evidenceChars = { least: 1000, most: 120_000 };

/** Gets schema-valid data from the answer, or else from passes with no tools over the evidence. */
export async function extract({ node }: ExecutionPorts, run: Activation): Promise<Extracted> {
  const { state, spec } = run;
  const { maxRetries, timeoutMs, schema: json } = spec.extraction as NonNullable<RunSpec["extraction"]>;
  if (!hasWorked(state)) return { ok: false, problem: "The run left no evidence." };
  const cancelTimer = run.clock.after(timeoutMs, () => run.halt("time-limit"));
  try {
    const schema = (await run.bind()).extractionSchema;
    if (!schema) return { ok: false, problem: schemaLost };
    let extracted = await read(run, schema, answerOf(state), true);
    if (extracted.ok || run.cancelled === "aborted") return extracted;

    run.renew();
    const messages: Message[] = [];
    const prompt = { system: prompts.extractor(json), messages, tools: [], shrink: openWithEvidence(run, messages) };
    for (let pass = 0; pass <= maxRetries && !extracted.ok; pass++) {
      // A pass that was journalled before a crash is not made again.
      const text = state.leg.drafts[pass] ?? (await draft(run, prompt));
      extracted = await read(run, schema, text, false);
      if (extracted.ok) break;
      if (text.trim()) messages.push({ role: "assistant", text, toolCalls: [] });
      messages.push(userMessage(prompts.repair(extracted.problem)));
    }
    return extracted;
  } catch (thrown) {
    if (isInterruption(thrown) && node.named) throw thrown;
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
  const { message, finishReason, usage, model, startedAt, durationMs } = await callModel(run, prompt);
  run.record({ type: "draft", text: message.text, usage, model, startedAt, durationMs });
  if (finishReason === "budget") throw Halt.for("budget");
  return message.text;
}

async function read(run: Activation, schema: CompiledSchema, text: string, inAnswer: boolean): Promise<Extracted> {
  const found = await findData(schema, text);
  if (!found.ok) return found;
  run.keepData(found.value);
  return { ok: true, json: found.json, inAnswer };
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
