import { limits } from "../../core/limits.ts";
import type { Outcome, StopReason, ToolExecution } from "../../core/run.ts";
import { oneLine, sizeOfText } from "../../core/text.ts";
import type { RunState } from "../../loop/state.ts";
import type { FinishedCall } from "../../loop/waste.ts";
import { parseArguments } from "../../schemas/arguments.ts";
import type { Artifact, Quote } from "../../store/artifacts.ts";
import type { Activation } from "./activation.ts";

/** A shorter result is cheaper to copy than to look up. */
const shortestQuoted = 200;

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

/** A line for each call. */
export function digestOf(calls: readonly FinishedCall[]): string[] {
  return calls.map(
    ({ call, result }) =>
      `${call.name}(${oneLine(call.arguments, 80)}) → ${result.isError ? "error: " : ""}${oneLine(result.text, 120)}`,
  );
}

/** The answer, else all that the model said, else what it did: work never comes back empty. */
export function contentOf({ answer, narrative, calls, spec }: RunState, reason: StopReason): string {
  if (answer && (reason === "completed" || spec.kind === "turn")) return answer;
  if (narrative.length > 0) return narrative.join("\n\n");
  return calls.length > 0 ? `No answer was written. Tool calls:\n${digestOf(calls).join("\n")}` : "";
}

/** Everything that a worker was asked, said and saw. */
export function renderReport({ state, spec, journal }: Activation, outcome: Outcome): Artifact["text"] {
  const parts: (string | Quote)[] = [
    `# ${spec.agentId}: ${outcome.status}${outcome.stopReason === outcome.status ? "" : ` (${outcome.stopReason})`}`,
  ];
  const section = (title: string, body: string | undefined): unknown => body && parts.push(`\n\n## ${title}\n${body}`);
  section("Task", spec.task);
  section("Error", [outcome.error, outcome.extractionError].filter(Boolean).join("\n"));
  section("Narrative", state.narrative.join("\n\n"));
  section("Data", JSON.stringify(outcome.data, null, 2));
  section("Tool use", tally(state.calls));
  let room = limits.toolResultChars;
  for (const [index, { call, result }] of state.calls.entries()) {
    section(`Call ${index + 1}: ${call.name}${result.isError ? " (error)" : ""}`, `${call.arguments}\n`);
    const { text, artifactId, bankedSize } = result;
    const place = text.length >= shortestQuoted ? journal.placeOf(result) : undefined;
    room -= bankedSize?.chars ?? 0;
    // Past the limit a banked result stays behind its pointer, or the report would outgrow the longest string.
    if (artifactId && bankedSize && room >= 0) parts.push({ source: artifactId, opening: text, ...bankedSize });
    else parts.push(place === undefined ? text : { source: place, opening: text, ...sizeOfText(text) });
  }
  return parts;
}

function tally(calls: readonly FinishedCall[]): string {
  const tools = new Map<string, { calls: number; errors: number }>();
  for (const { call, result } of calls) {
    const count = tools.get(call.name) ?? { calls: 0, errors: 0 };
    tools.set(call.name, { calls: count.calls + 1, errors: count.errors + (result.isError ? 1 : 0) });
  }
  return [...tools].map(([name, count]) => `${name}: ${count.calls} call(s), ${count.errors} failed`).join("\n");
}
