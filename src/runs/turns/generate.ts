import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { EventListener } from "../../core/events.ts";
import { type Message, userMessage } from "../../core/messages.ts";
import {
  type Budget,
  defaultSession,
  type Outcome,
  type StopReason,
  scopeOf,
  type ToolExecution,
} from "../../core/run.ts";
import { labelOf } from "../../core/text.ts";
import type { Usage } from "../../core/usage.ts";
import type { RunState } from "../../loop/state.ts";
import { countInbox } from "../../store/inboxes.ts";
import { type Caller, hostCaller } from "../base/caller.ts";
import type { ModelSelection } from "../bindings/model-routes.ts";
import { awaitCalled } from "../control/cancel.ts";
import { findVisible } from "../control/legs.ts";
import type { Runtime } from "../runtime.ts";
import { launch } from "../start/launch.ts";
import { loadState, wholeOutcome } from "./full-result.ts";

export interface RunOverrides extends ModelSelection {
  maxSteps?: number;
  /** The most output tokens of each model call. */
  maxTokens?: number;
  /** A hard limit on the run's time, not counting its wait for a first slot. */
  turnTimeoutMs?: number;
  /** How long a model call may stay silent. Default 120,000 if it is streamed, and otherwise 600,000. */
  stallTimeoutMs?: number;
}

export interface ChatMessage {
  role: "user" | "assistant" | "system";
  content: string;
}

export interface GenerateOptions extends RunOverrides {
  input: { text: string } | string;
  systemPrompt?: string;
  temperature?: number;
  sessionId?: string;
  /** Added to the tool context of the whole tree. */
  context?: Record<string, unknown>;
  /** Default: all of the host's. */
  tools?: readonly string[];
  /** Binds the whole tree. */
  excludeTools?: readonly string[];
  /** Earlier turns that the application keeps. */
  messages?: readonly ChatMessage[];
  /** The `runId` of an earlier turn to carry on. */
  continueFrom?: string;
  abortSignal?: AbortSignal;
  budget?: Budget;
  /** Keeps the turn going until the model has been handed every background worker's outcome. */
  awaitDelegates?: boolean;
}

export interface GenerateResult {
  runId: string;
  content: string;
  stopReason: StopReason;
  /** For the whole tree, failed workers included. */
  usage: Usage;
  toolExecutions: ToolExecution[];
  delegatesPending: number;
  delegatesReady: number;
}

/** What a network changes about its turn. */
export interface TurnExtras {
  listener?: EventListener;
  agentId?: string;
  /** Keys in the catalog, taken as they are. */
  toolKeys?: readonly string[];
}

export async function runTurn(
  runtime: Runtime,
  options: GenerateOptions,
  extras: TurnExtras = {},
): Promise<GenerateResult> {
  const task = typeof options.input === "string" ? options.input : options.input.text;
  if (options.continueFrom && options.messages)
    throw invalid("Give `messages` or `continueFrom`, not both: each is the whole history.");
  const caller = hostCaller(runtime, { ...options, subject: task });
  const earlier = options.continueFrom === undefined ? undefined : await earlierTurn(caller, options.continueFrom);
  if (earlier && caller.lineage.sessionId === defaultSession) {
    const { sessionId, rootSession } = earlier.spec;
    caller.lineage = { ...caller.lineage, sessionId, rootSession };
  }
  // Not an error, since one list may serve hosts with different tools.
  for (const name of options.excludeTools ? runtime.catalog.select(options.excludeTools).unknown : [])
    runtime.listeners.warnOnce(
      `excludeTools names "${name}", which matches none of this host's tools. Check its spelling.`,
    );
  const wantedTools = options.tools ?? earlier?.spec.wantedTools;
  const given = options.messages ?? [];
  const system = [
    options.systemPrompt ?? earlier?.spec.system,
    ...given.map(({ role, content }) => role === "system" && content),
  ];

  const verdict = await launch(caller, {
    settings: {
      kind: "turn",
      agentId: extras.agentId ?? "supervisor",
      label: labelOf(task),
      task,
      system: system.filter(Boolean).join("\n\n") || undefined,
      history: earlier?.messages ?? given.flatMap(toMessage),
      maxSteps: options.maxSteps ?? 50,
      maxOutputTokens: options.maxTokens,
      temperature: options.temperature,
      timeLimitMs: options.turnTimeoutMs,
      stallTimeoutMs: options.stallTimeoutMs,
      awaitDelegates: options.awaitDelegates,
      wantedTools,
      isRouter: extras.toolKeys && true,
    },
    route: runtime.routes.choose(caller.route, options),
    tools: extras.toolKeys ?? (wantedTools ? runtime.catalog.require(wantedTools) : caller.lineage.tools),
    excludeTools: options.excludeTools ?? earlier?.spec.excluded,
    budget: options.budget,
    listener: extras.listener,
    streamed: extras.listener && true,
    stays: true,
  });
  // Nothing refuses a turn: it has no fingerprint, and no model starts it.
  const { runId } = verdict as { runId: string };
  return resultOfTurn(runtime, runId, () => awaitCalled(caller, runId));
}

function toMessage({ role, content: text }: ChatMessage): Message[] {
  if (role === "system" || text.trim() === "") return [];
  return [role === "user" ? userMessage(text) : { role, text, toolCalls: [] }];
}

async function earlierTurn(caller: Caller, runId: string): Promise<RunState> {
  const { kind, phase } = await findVisible(caller, runId, "run");
  if (kind !== "turn")
    throw invalid(`continueFrom takes a turn, and ${runId} is a worker. Use continueAgent for a paused one.`);
  if (phase !== "done") throw invalid(`The turn ${runId} has not ended. Wait for it with resume() first.`);
  return loadState(caller.runtime, runId);
}

export async function resultOfTurn(
  runtime: Runtime,
  runId: string,
  awaited: () => Promise<Outcome>,
): Promise<GenerateResult> {
  const { outcome, state, toolExecutions } = await wholeOutcome(runtime, runId, awaited);
  const { content, stopReason, usage, error } = outcome;
  if (error) throw new LegateError("provider-error", error, { runId });
  const { pending, ready } = await runtime.store.read(countInbox, runtime.host, scopeOf(runId, state.spec));
  return { runId, content, stopReason, usage, toolExecutions, delegatesPending: pending, delegatesReady: ready };
}
