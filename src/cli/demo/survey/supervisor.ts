import { EventEmitter, once } from "node:events";
import type { DelegateOutcome } from "../../../index.ts";
import type { ScriptedAnswer, ScriptedRequest, ScriptedToolCall, ScriptFunction } from "../../../testing/index.ts";
import { safeLine } from "../../terminal/text.ts";
import { paceMs } from "../scene.ts";
import { demoWorkers, mapper, marker, noteFinder } from "./workers.ts";

const quotedNotes = 3;

export function surveyScript(): ScriptFunction {
  const collections = new EventEmitter();
  const firstCollected = once(collections, "collected");
  return async (request) => {
    const worker = demoWorkers.find(({ task }) => task === request.task);
    if (!worker) {
      if (outcomesIn(request).length > 0) collections.emit("collected");
      return { ...supervisorReply(request), delayMs: paceMs };
    }
    const reply = worker.reply(request);
    // The first to start is never the first to finish, however slow the machine.
    if (worker === mapper && reply.text) await firstCollected;
    return { ...reply, delayMs: request.step > 1 ? paceMs : worker.paceMs };
  };
}

function resultsOf<Result>({ messages }: ScriptedRequest, toolName: string): Result[] {
  return messages.flatMap((message) =>
    message.role === "tool" && message.toolName === toolName ? [JSON.parse(message.text)] : [],
  );
}

function outcomesIn(request: ScriptedRequest): DelegateOutcome[] {
  return resultsOf<{ completed: DelegateOutcome[] }>(request, "collect_results").flatMap((result) => result.completed);
}

function supervisorReply(request: ScriptedRequest): ScriptedAnswer {
  const tasks = demoWorkers.map(({ task }) => task);
  const delegate = (task: string): ScriptedToolCall => ({ name: "delegate_task", input: { task } });
  if (request.step === 0)
    return { toolCalls: [{ name: "tasks_create", input: { titles: tasks } }, ...tasks.map(delegate)] };
  // As a model does that has lost track of what it started.
  if (request.step === 1) return { toolCalls: [delegate(mapper.task)] };

  const outcomes = outcomesIn(request);
  const toolCalls = request.toolResults
    .flatMap(({ json }): DelegateOutcome[] => json?.completed ?? [])
    .flatMap(({ label, report }): ScriptedToolCall[] => [
      { name: "tasks_update", input: { id: `t${tasks.indexOf(label) + 1}`, status: "done" } },
      ...(label === noteFinder.task ? [{ name: "retrieve_context", input: { artifactId: report.artifactId } }] : []),
    ]);
  if (outcomes.length < tasks.length) toolCalls.push({ name: "collect_results" });
  if (toolCalls.length > 0) return { toolCalls };
  return { text: answer(outcomes, resultsOf<{ content: string }>(request, "retrieve_context")[0]?.content ?? "") };
}

function answer(outcomes: readonly DelegateOutcome[], notesReport: string): string {
  const notes = notesReport
    .split("\n")
    .map((line) => /^(.+?:\d+):(.*)$/.exec(line) ?? [])
    .filter(([, , text = ""]) => marker.test(text))
    .slice(0, quotedNotes)
    .map(([, place, text = ""]) => safeLine(`${place} ${text.slice(text.search(/FIXME|TODO/))}`, 70));
  const findings = demoWorkers.map((worker) => {
    const summary = outcomes.find(({ label }) => label === worker.task)?.summary ?? "";
    const lines = [...summary.split("\n"), ...(worker === noteFinder ? notes : [])];
    return lines.map((line, index) => `${(index === 0 ? worker.heading : "").padEnd(8)}${line}`).join("\n");
  });
  return findings.join("\n");
}
