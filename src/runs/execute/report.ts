import { limits } from "../../core/limits.ts";
import type { ArtifactRef, Outcome } from "../../core/run.ts";
import { head, sizeOfText } from "../../core/text.ts";
import { results } from "../../core/wording.ts";
import type { FinishedCall } from "../../loop/waste.ts";
import type { Artifact, Quote } from "../../store/artifacts.ts";
import { shortestQuoted } from "../../store/quotes.ts";
import { shownOf } from "../control/summary.ts";
import { referenceTo } from "../tools/artifacts.ts";
import type { Activation } from "./activation.ts";
import type { Ending } from "./outcome.ts";

const previewChars = 100;

/** What a worker answered, and then all that it was asked, said and saw. A paused one's covers only its last leg. */
export function renderReport(
  run: Activation,
  outcome: Outcome,
  { pauses, revised }: Ending,
): { artifact: Artifact; reference: ArtifactRef } {
  const { state, spec, journal } = run;
  const { status, stopReason, content } = outcome;
  const idOf = (leg: number): string => `${run.id}.${leg}`;
  const since = pauses ? state.reported : { calls: 0, narrative: 0, outcomes: 0 };
  const opening = `# ${spec.agentId}: ${status}${stopReason === status ? "" : ` (${stopReason})`}\n\n## Answer\n`;
  const parts: (string | Quote)[] = [opening, content];
  const section = (title: string, body: string | undefined): unknown => body && parts.push(`\n\n## ${title}\n${body}`);
  if (since.outcomes > 0) section("Task and earlier work", results.earlierLeg(idOf(since.outcomes)));
  else section("Task", spec.task);
  section("Error", [outcome.error, outcome.extractionError].filter(Boolean).join("\n"));
  // The answer is above already, and what a hook has set aside must not come back here.
  const narrative = revised === undefined ? state.narrative.slice(since.narrative) : [];
  if (narrative.at(-1) === content) narrative.pop();
  if (narrative.join("\n\n") !== content) section("Narrative", narrative.join("\n\n"));
  section("Data", JSON.stringify(outcome.data, null, 2));
  const calls = state.calls.slice(since.calls);
  section("Tool use", tally(calls));
  let room = limits.toolResultChars;
  for (const [index, { call, result }] of calls.entries()) {
    section(`Call ${since.calls + index + 1}: ${call.name}${result.isError ? " (error)" : ""}`, `${call.arguments}\n`);
    const { text, artifactId, bankedSize } = result;
    const place = text.length >= shortestQuoted ? journal.placeOf(result) : undefined;
    room -= bankedSize?.chars ?? 0;
    // Past the limit a banked result stays behind its pointer, or the report would outgrow the longest string.
    if (artifactId && bankedSize && room >= 0) parts.push({ source: artifactId, opening: text, ...bankedSize });
    else parts.push(place === undefined ? text : { source: place, opening: text, ...sizeOfText(text) });
  }

  const artifact = { id: idOf(state.reported.outcomes + 1), host: run.host, session: spec.rootSession, text: parts };
  const reference = { ...referenceTo(artifact, "worker-report"), preview: head(content, previewChars) };
  const shown = shownOf(content).length;
  if (shown < content.length)
    reference.readBackHint = results.readRange(artifact.id, opening.length + shown, content.length - shown);
  return { artifact, reference };
}

function tally(calls: readonly FinishedCall[]): string {
  const tools = new Map<string, { calls: number; errors: number }>();
  for (const { call, result } of calls) {
    const count = tools.get(call.name) ?? { calls: 0, errors: 0 };
    tools.set(call.name, { calls: count.calls + 1, errors: count.errors + (result.isError ? 1 : 0) });
  }
  return [...tools].map(([name, count]) => `${name}: ${count.calls} call(s), ${count.errors} failed`).join("\n");
}
