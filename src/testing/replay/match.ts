import type { ToolDescription } from "../../core/model.ts";
import { type ExportedCall, type ExportedMessage, type ExportedRun, startOfNew } from "../../core/recording.ts";
import type { ScriptedRequest } from "../script.ts";
import type { TextComparer } from "./comparer.ts";
import { differenceOf } from "./difference.ts";
import { messagesOf } from "./prompt.ts";

/** A recorded run, and how many of its calls have been played. */
export interface Cursor {
  run: ExportedRun;
  played: number;
}

type Part = [name: string, recorded: string, actual: string];

/** The opening of a task by which a call beside the conversation is told from that of another run. */
const taskChars = 100;
export const topScore = 4;

/** Compares one request with the next call of any run. */
export class Matcher {
  readonly userTexts: string[];
  readonly #request: ScriptedRequest;
  readonly #messages: ExportedMessage[];
  readonly #tools: ToolDescription[];
  readonly #comparer: TextComparer;

  constructor(request: ScriptedRequest, tools: ToolDescription[], comparer: TextComparer) {
    this.#request = request;
    this.#messages = messagesOf(request.body.prompt);
    this.userTexts = this.#messages.flatMap(({ role, text }) => (role === "user" ? text : []));
    this.#tools = tools;
    this.#comparer = comparer;
  }

  /** Tells apart the runs that were sent the same, and picks the run to show a difference from. */
  score({ run, played }: Cursor): number {
    const [request, comparer] = [this.#request, this.#comparer];
    if (!run.calls[played]?.sent)
      return this.#isAside(run) ? Number(request.task.includes(comparer.renew(run.task).slice(0, taskChars))) : -1;
    const latest = request.messages.findLast((message) => message.role === "assistant");
    const earlier = run.calls
      .slice(0, played)
      .findLast(({ sent, reply }) => sent && (reply.text || reply.toolCalls[0]));
    const signs = [
      this.userTexts.some((text) => comparer.isAlike(run.task, text)),
      earlier ? comparer.renew(earlier.reply.text) === latest?.text : request.toolResults.length === 0,
      earlier?.reply.toolCalls[0]?.id === latest?.toolCalls[0]?.id,
      comparer.isAlike(run.system, this.#systemFor(run)),
    ];
    return signs.filter(Boolean).length;
  }

  /** Yields each difference. `ids` gathers the new ids that the request would mean. */
  *differences({ run, played }: Cursor, ids: [string, string][] = []): Generator<string, void> {
    const { sent } = run.calls[played] as ExportedCall;
    if (!sent && !this.#isAside(run))
      yield "It made a call beside its conversation here, for a summary or to extract data.";
    for (const [name, ...texts] of sent ? this.#parts(run, sent, played === 0) : []) {
      const compared = this.#comparer.compare(...texts);
      ids.push(...compared.ids);
      if (compared.recorded !== compared.actual)
        yield `${name} differs:\n${differenceOf(compared.recorded, compared.actual)}`;
    }
  }

  *#parts(run: ExportedRun, sent: ExportedMessage[], isFirst: boolean): Generator<Part, void> {
    yield ["The system prompt", run.system, this.#systemFor(run)];
    yield* messageParts(sent, this.#messages, isFirst);
    yield* toolParts(run, this.#request, this.#tools);
  }

  #isAside(run: ExportedRun): boolean {
    const { tools, system } = this.#request;
    return tools.length === 0 && system !== run.system && system !== "";
  }

  /** The request's system prompt, without the paragraphs that the run's tools may have added. */
  #systemFor({ system, systemGoesOn }: ExportedRun): string {
    const paragraphs = system ? system.split("\n\n").length : 0;
    return systemGoesOn ? this.#request.system.split("\n\n", paragraphs).join("\n\n") : this.#request.system;
  }
}

function messageParts(sent: ExportedMessage[], messages: ExportedMessage[], isFirst: boolean): Part[] {
  const sinceReply = (all: ExportedMessage[]): ExportedMessage[] => all.slice(startOfNew(all, isFirst));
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
