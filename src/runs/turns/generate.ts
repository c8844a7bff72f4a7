import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { EventListener } from "../../core/events.ts";
import type { Changes } from "../../core/lifecycle.ts";
import { type Message, type Source, userMessage } from "../../core/messages.ts";
import {
  type AgentRunStatus,
  type Budget,
  isProviderFailure,
  type Outcome,
  type StopReason,
  type ToolExecution,
} from "../../core/run.ts";
import type { Schema } from "../../core/schema.ts";
import { defaultSession, scopeOf } from "../../core/session.ts";
import { labelOf } from "../../core/text.ts";
import type { Usage } from "../../core/usage.ts";
import { refusals } from "../../core/wording.ts";
import type { RunState } from "../../loop/state.ts";
import { abandonCalls } from "../../store/cancellation.ts";
import { countInbox, spawnedBy } from "../../store/inboxes.ts";
import type { Caller } from "../base/caller.ts";
import { findVisible } from "../control/access.ts";
import { awaitChild } from "../control/await-child.ts";
import { awaitCancelled, cancelUnlessDone } from "../control/cancel.ts";
import { hostCaller } from "../start/host-caller.ts";
import { launch, type StartPorts } from "../start/launch.ts";
import { callSettingsOf, type RunOverrides } from "../start/plan.ts";
import { fullResult, loadState } from "./full-result.ts";

/** A message of an earlier turn that the application keeps. */
export interface ChatMessage {
  role: "user" | "assistant" | "system";
  content: string;
}

/** What `generate` and `stream` take. */
export interface GenerateOptions<Output extends Schema = Schema> extends RunOverrides {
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
  /** Makes the turn end with `data` that fits this schema. */
  output?: Output;
}

/** How a turn ended. */
export interface GenerateResult<Data = unknown> extends Partial<Changes> {
  runId: string;
  /** Only `completed` is a whole answer. */
  status: AgentRunStatus;
  content: string;
  /** Present if `output` was given and the answer fits it. Otherwise `extractionError` says why not. */
  data?: Data;
  extractionError?: string;
  /** What the provider's own tools, such as web search, have cited. */
  sources: Source[];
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
  ports: StartPorts,
  options: GenerateOptions,
  extras: TurnExtras = {},
): Promise<GenerateResult> {
  const { catalog, routes } = ports.binder;
  const task = typeof options.input === "string" ? options.input : options.input.text;
  if (options.continueFrom && options.messages)
    throw invalid("Give `messages` or `continueFrom`, not both: each is the whole history.");
  const caller = hostCaller(ports, { ...options, subject: task });
  const earlier =
    options.continueFrom === undefined ? undefined : await enterConversation(caller, options.continueFrom);
  // Not an error, since one list may serve hosts with different tools.
  for (const name of options.excludeTools ? catalog.select(options.excludeTools).unknown : [])
    ports.node.listeners.warnOnce(
      `excludeTools names "${name}", which matches none of this host's tools. Check its spelling.`,
    );
  const wantedTools = options.tools ?? earlier?.spec.wantedTools;
  const given = options.messages ?? [];
  const system = [
    options.systemPrompt ?? earlier?.spec.ownSystem ?? earlier?.spec.system,
    ...given.map(({ role, content }) => role === "system" && content),
  ]
    .filter(Boolean)
    .join("\n\n");
  const inherited = earlier?.spec.models.map((model) => routes.recall(model));

  const verdict = await launch(ports, caller, {
    settings: {
      kind: "turn",
      agentId: extras.agentId ?? "supervisor",
      label: labelOf(task),
      task,
      system: system || undefined,
      ownSystem: options.output && system,
      history: earlier?.messages ?? given.flatMap(toMessage),
      lastChange: earlier?.lastChange ?? caller.run?.state.lastChange,
      call: callSettingsOf(options, earlier && { ...earlier.spec.call, toolChoice: undefined }),
      maxSteps: options.maxSteps ?? 50,
      maxOutputTokens: options.maxTokens,
      temperature: options.temperature,
      timeLimitMs: options.turnTimeoutMs,
      stallTimeoutMs: options.stallTimeoutMs,
      awaitDelegates: options.awaitDelegates,
      wantedTools,
      isRouter: extras.toolKeys && true,
    },
    models: routes.choose(inherited ?? caller.models, options),
    // A release may have removed a tool that the earlier turn named.
    tools:
      extras.toolKeys ??
      (options.tools
        ? catalog.require(options.tools)
        : wantedTools
          ? catalog.select(wantedTools).tools
          : caller.lineage.tools),
    excludeTools: options.excludeTools ?? earlier?.spec.excluded,
    extraction: options.output && { schema: options.output },
    budget: options.budget,
    listener: extras.listener,
    streamed: extras.listener && true,
    stays: true,
  });
  // Nothing refuses a turn: it has no fingerprint, and no model starts it.
  const { runId } = verdict as { runId: string };
  return resultOfTurn(ports, caller, runId, () => awaitChild(ports, caller, runId));
}

function toMessage({ role, content: text }: ChatMessage): Message[] {
  if (role === "system" || text.trim() === "") return [];
  return [role === "user" ? userMessage(text) : { role, text, toolCalls: [] }];
}

/** Makes `caller` part of an earlier turn's conversation, and gives that turn. */
async function enterConversation(caller: Caller, runId: string): Promise<RunState> {
  const { kind, phase, sessionId: session } = await findVisible(caller, runId, "run");
  const { rootSession: own } = caller.lineage;
  if (own !== session && (own !== defaultSession || caller.run))
    throw new LegateError("not-found", refusals.notFound("run", runId));
  if (kind !== "turn")
    throw invalid(`continueFrom takes a turn, and ${runId} is a worker. Use continueAgent for a paused one.`);
  if (phase !== "done") throw invalid(`The turn ${runId} has not ended. Wait for it with resume() first.`);
  const earlier = await loadState(caller.node, runId);
  const { sessionId, rootSession, conversation, unpartitioned } = earlier.spec;
  caller.lineage = {
    ...caller.lineage,
    ...(own !== session && { sessionId, rootSession }),
    conversation,
    unpartitioned,
  };
  return earlier;
}

export async function resultOfTurn(
  ports: StartPorts,
  { ownSignal }: Caller,
  runId: string,
  awaited: () => Promise<Outcome>,
): Promise<GenerateResult> {
  const { store, host } = ports.node;
  const { outcome, state, toolExecutions } = await fullResult(ports, runId, awaited);
  const { error, toolCallsUsed: _calls, durationMs, ...result } = outcome;
  const { spec } = state;
  const { pending, ready } = await store.read(countInbox, host, scopeOf(runId, spec));
  if (pending > 0 && (ownSignal || spec.timeLimitMs !== undefined)) {
    // The turn's signal and time limit still bind the workers that it leaves.
    const left = (await store.read(spawnedBy, host, runId)).flatMap((worker) =>
      worker.landed === null ? worker.runId : [],
    );
    const afterMs = spec.timeLimitMs === undefined ? undefined : Math.max(0, spec.timeLimitMs - durationMs);
    cancelUnlessDone(ports, left, { signal: ownSignal, afterMs }, async () =>
      awaitCancelled(ports, await store.write(abandonCalls, runId)),
    );
  }
  if (error)
    throw new LegateError(isProviderFailure(outcome.stopReason) ? "provider-error" : "failed", error, { runId });
  return { ...result, sources: state.sources, toolExecutions, delegatesPending: pending, delegatesReady: ready };
}
