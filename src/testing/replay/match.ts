import type { ToolDescription } from "../../core/model.ts";
import type { ExportedCall, ExportedMessage, ExportedRun } from "../../core/recording.ts";
import type { ScriptedRequest } from "../script.ts";
import { differenceOf } from "./difference.ts";
import type { Likeness } from "./likeness.ts";
import { messagesOf } from "./prompt.ts";

/** A recorded run, and how many of its calls have been played. */
export interface Cursor {
  run: ExportedRun;
  played: number;
}

export interface Match {
  cursor: Cursor;
  /** Higher for a request that is more like the run's next one. */
  score: number;
  /** Empty if it is that one. */
  differences: string[];
  ids: [string, string][];
}

type Part = [name: string, recorded: string, actual: string];

/** The opening of a task by which a call beside the conversation is told from that of another run. */
const taskChars = 100;

/** Holds a request against the next call of a run. */
export function match(cursor: Cursor, request: ScriptedRequest, tools: ToolDescription[], likeness: Likeness): Match {
  const { run, played } = cursor;
  const { sent } = run.calls[played] as ExportedCall;
  if (!sent) {
    const opening = likeness.renew(run.task).slice(0, taskChars);
    const isAside = request.tools.length === 0 && request.system !== run.system && request.system !== "";
    const differences = isAside
      ? []
      : ["It made a call beside its conversation here, for a summary or to extract data."];
    return { cursor, score: isAside ? Number(request.task.includes(opening)) : -1, differences, ids: [] };
  }
  const paragraphs = run.system ? run.system.split("\n\n").length : 0;
  const system = run.systemGoesOn ? request.system.split("\n\n", paragraphs).join("\n\n") : request.system;
  const messages = messagesOf(request.body.prompt);
  const parts: Part[] = [
    ["The system prompt", run.system, system],
    ...messageParts(sent, messages, played === 0),
    ...toolParts(run, request, tools),
  ];
  const result: Match = { cursor, score: 0, differences: [], ids: [] };
  for (const [name, ...texts] of parts) {
    const { recorded, actual, ids } = likeness.compare(...texts);
    if (recorded !== actual) result.differences.push(`${name} differs:\n${differenceOf(recorded, actual)}`);
    result.ids.push(...ids);
  }
  // These tell apart the runs that were sent the same, and pick the run to show a difference from.
  const latest = request.messages.findLast((message) => message.role === "assistant");
  const earlier = run.calls.slice(0, played).findLast(({ sent, reply }) => sent && (reply.text || reply.toolCalls[0]));
  const signs = [
    messages.some(({ role, text }) => role === "user" && likeness.isAlike(run.task, text)),
    earlier ? likeness.renew(earlier.reply.text) === latest?.text : request.toolResults.length === 0,
    earlier?.reply.toolCalls[0]?.id === latest?.toolCalls[0]?.id,
    likeness.isAlike(run.system, system),
  ];
  result.score = signs.filter(Boolean).length;
  return result;
}

function messageParts(sent: ExportedMessage[], messages: ExportedMessage[], isFirst: boolean): Part[] {
  const sinceReply = (all: ExportedMessage[]): ExportedMessage[] =>
    all.slice(all.findLastIndex(({ role }) => role === "assistant") + 1);
  // A test may play one turn of a conversation without those before it.
  const whole = isFirst && [sent, messages].every((all) => all.some(({ role }) => role === "assistant"));
  const actual = whole ? messages : sinceReply(messages);
  const all = whole ? sent : sinceReply(sent);
  const recorded = all.length > actual.length ? all.filter(({ optional }) => !optional) : all;
  return Array.from({ length: Math.max(recorded.length, actual.length) }, (_, index): Part => {
    const message = recorded[index] ?? actual[index];
    const name = message?.toolName ? `The result of ${message.toolName}` : `A message of the ${message?.role}`;
    return [name, recorded[index]?.text ?? "(none)", actual[index]?.text ?? "(none)"];
  });
}

function toolParts(run: ExportedRun, request: ScriptedRequest, all: ToolDescription[]): Part[] {
  if (!run.tools) return [];
  const tools = run.tools.flatMap((place) => all[place] ?? []).filter(({ hosted }) => !hosted);
  const names = tools.map(({ name }) => name);
  const offered: { name: string; description?: string; inputSchema?: unknown }[] = request.body.tools ?? [];
  const spelt = (description = "", schema: unknown = {}): string =>
    `${description}\n${JSON.stringify(schema, null, 2)}`;
  return [
    ["The list of tools", names.toSorted().join("\n"), request.tools.toSorted().join("\n")],
    ...offered.flatMap(({ name, description, inputSchema }): Part[] => {
      const recorded = tools.find((tool) => tool.name === name);
      if (!recorded || !inputSchema) return [];
      return [[`The tool ${name}`, spelt(recorded.description, recorded.parameters), spelt(description, inputSchema)]];
    }),
  ];
}
