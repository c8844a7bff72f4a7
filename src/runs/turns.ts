import { onAbort } from "../core/abort.ts";
import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import type { EventListener } from "../core/events.ts";
import type { Message } from "../core/messages.ts";
import {
  type Budget,
  defaultSession,
  type Outcome,
  type RunSpec,
  type StopReason,
  scopeOf,
  type ToolExecution,
  type Usage,
} from "../core/run.ts";
import { labelOf } from "../core/text.ts";
import type { RunState } from "../loop/state.ts";
import { raiseBudget } from "../store/budgets.ts";
import { reopenTurn } from "../store/control.ts";
import { countInbox, pendingWorkers } from "../store/inboxes.ts";
import { type RunInfo, readSpec } from "../store/queries.ts";
import { lacks } from "./bindings.ts";
import { type Caller, hostCaller } from "./caller.ts";
import { awaitCalled, cancelWhole } from "./cancel.ts";
import { launch } from "./launch.ts";
import { findVisible } from "./legs.ts";
import { awaitOutcome } from "./outcomes.ts";
import { recoverRuns } from "./recovery.ts";
import { loadState, wholeOutcome } from "./results.ts";
import type { ModelSelection } from "./routes.ts";
import type { Runtime } from "./runtime.ts";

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

export interface ResumeOptions {
  /** New limits, which count what was spent before. */
  budget?: Budget;
  abortSignal?: AbortSignal;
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
    stays: true,
  });
  // Nothing refuses a turn: it has no fingerprint, and no model starts it.
  const { runId } = verdict as { runId: string };
  return resultOfTurn(runtime, runId, () => awaitCalled(caller, runId));
}

function toMessage({ role, content: text }: ChatMessage): Message[] {
  if (role === "system" || text.trim() === "") return [];
  return [role === "user" ? { role, text } : { role, text, toolCalls: [] }];
}

async function earlierTurn(caller: Caller, runId: string): Promise<RunState> {
  const { kind, phase } = await findVisible(caller, runId, "run");
  if (kind !== "turn")
    throw invalid(`continueFrom takes a turn, and ${runId} is a worker. Use continueAgent for a paused one.`);
  if (phase !== "done") throw invalid(`The turn ${runId} has not ended. Wait for it with resume() first.`);
  return loadState(caller.runtime, runId);
}

async function resultOfTurn(runtime: Runtime, runId: string, awaited: () => Promise<Outcome>): Promise<GenerateResult> {
  const { outcome, state, toolExecutions } = await wholeOutcome(runtime, runId, awaited);
  const { content, stopReason, usage, error } = outcome;
  if (error) throw new LegateError("provider-error", error, { runId });
  const { pending, ready } = await runtime.store.read(countInbox, runtime.host, scopeOf(runId, state.spec));
  return { runId, content, stopReason, usage, toolExecutions, delegatesPending: pending, delegatesReady: ready };
}

/** Gives a turn's result, carrying it on first if a crash, a spent budget or a failing provider cut it short. */
export async function resumeTurn(caller: Caller, runId: string, budget: Budget | undefined): Promise<GenerateResult> {
  const { runtime, ownSignal } = caller;
  await runtime.stranded.untilStopped();
  const info = await findVisible(caller, runId, "run");
  if (info.kind !== "turn")
    throw invalid(`resume takes a turn, and ${runId} is a worker. Use continueAgent, collectDelegates or getRun.`);
  const curable =
    info.stopReason === "provider-error" || info.stopReason === "stalled" || (info.stopReason === "budget" && budget);
  const reopens = info.phase === "done" && curable;
  const spec = (await runtime.store.read(readSpec, runId)) as RunSpec;
  if (reopens || info.orphaned) {
    const missing = lacks(runtime, runId, spec);
    if (missing) throw new LegateError("not-found", `The turn ${runId} needs ${missing}, which this host lacks.`);
  }
  if (budget) await enlargeBudget(runtime, info, budget);
  if (reopens) await runtime.store.write(reopenTurn, runId);
  await recoverRuns(runtime, runId);
  if (reopens || info.orphaned) {
    // The turn may wait for the workers that earlier turns of its session left running.
    const pending = await runtime.store.read(pendingWorkers, runtime.host, scopeOf(runId, spec));
    await Promise.all(pending.map((worker) => runtime.live.has(worker.runId) || recoverRuns(runtime, worker.runId)));
  }

  const unwatch = ownSignal && onAbort(ownSignal, () => runtime.tasks.own(cancelWhole(runtime, runId, "aborted")));
  return resultOfTurn(runtime, runId, () => awaitOutcome({ ...caller, ownSignal: undefined }, runId)).finally(unwatch);
}

/** Replaces limits of the budget that a run was started with. */
export async function enlargeBudget(runtime: Runtime, { runId }: RunInfo, budget: Budget): Promise<void> {
  const { budgets, costBound, runQuotas } = (await runtime.store.read(readSpec, runId)) as RunSpec;
  const { maxRuns, ...metered } = budget;
  const unmetered = !budgets.includes(runId) && Object.values(metered).some(Number.isFinite);
  const uncounted = Number.isFinite(maxRuns) && !runQuotas.some(({ scope }) => scope === runId);
  if (unmetered || uncounted || (Number.isFinite(budget.maxCostUsd) && !costBound)) {
    throw invalid(
      `Run ${runId} was started without such a budget of its own, so there is none to change. Raise it on the run that has it.`,
    );
  }
  await runtime.store.write(raiseBudget, runId, budget);
}
