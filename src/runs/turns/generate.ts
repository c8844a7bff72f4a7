import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { Changes } from "../../core/lifecycle.ts";
import type { Source } from "../../core/messages.ts";
import {
  type AgentRunStatus,
  isProviderFailure,
  type Outcome,
  type StopReason,
  type ToolExecution,
} from "../../core/run.ts";
import type { Schema } from "../../core/schema.ts";
import { defaultSession, scopeOf } from "../../core/session.ts";
import type { Usage } from "../../core/usage.ts";
import { refusals } from "../../core/wording.ts";
import { abandonCalls } from "../../store/cancellation.ts";
import { countInbox, spawnedBy } from "../../store/inboxes.ts";
import type { Caller } from "../base/caller.ts";
import { findVisible } from "../control/access.ts";
import { awaitChild } from "../control/await-child.ts";
import { awaitCancelled, cancelUnlessDone } from "../control/cancel.ts";
import { forbidJoins } from "../control/collect.ts";
import type { Folded } from "../execute/folds.ts";
import { hostCaller } from "../start/host-caller.ts";
import { launch, type StartPorts } from "../start/launch.ts";
import { fullResult } from "./full-result.ts";
import { type GenerateOptions, planTurn, type TurnExtras, wordsOf } from "./turn-plan.ts";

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

export async function runTurn(
  ports: StartPorts,
  options: GenerateOptions,
  extras: TurnExtras = {},
): Promise<GenerateResult> {
  if (options.continueFrom && options.messages)
    throw invalid("Give `messages` or `continueFrom`, not both: each is the whole history.");
  const caller = hostCaller(ports, { ...options, subject: wordsOf(options.input) });
  const earlier =
    options.continueFrom === undefined
      ? undefined
      : await enterConversation(ports, caller, options.continueFrom, options.sessionId);
  const plan = await planTurn(ports, caller, options, extras, earlier?.state.spec);
  if (earlier) {
    const after = options.continueFrom as string;
    Object.assign(plan.settings, {
      after,
      base: { runId: after, entries: earlier.length },
      lastChange: earlier.state.lastChange,
    });
    plan.earlier = earlier.state;
  }
  // Nothing refuses a turn: it has no fingerprint, and no model starts it.
  const { runId } = (await launch(ports, caller, plan)) as { runId: string };
  return resultOfTurn(ports, caller, runId, () => awaitChild(ports, caller, runId), options.output);
}

/** Makes `caller` part of an earlier turn's conversation, and gives that turn. */
async function enterConversation(
  { folds }: StartPorts,
  caller: Caller,
  runId: string,
  named: string | undefined,
): Promise<Folded> {
  const { kind, phase } = await findVisible(caller, runId, "run");
  const earlier = await folds.load(runId);
  const own = caller.lineage;
  const { account, sessionId, rootSession, conversation, unpartitioned } = earlier?.state.spec ?? own;
  const moves = own.rootSession !== rootSession;
  const isOthers =
    (moves && (own.rootSession !== defaultSession || caller.run || named)) || (own.account ?? account) !== account;
  if (!earlier || isOthers) throw new LegateError("not-found", refusals.notFound("run", runId));
  if (kind !== "turn")
    throw invalid(`continueFrom takes a turn, and ${runId} is a worker. Use followUp or continueAgent.`);
  if (phase !== "done") throw invalid(`The turn ${runId} has not ended. Wait for it with resume() first.`);
  caller.lineage = { ...own, ...(moves && { sessionId, rootSession }), account, conversation, unpartitioned };
  return earlier;
}

export async function resultOfTurn(
  ports: StartPorts,
  { ownSignal }: Caller,
  runId: string,
  awaited: () => Promise<Outcome>,
  output?: Schema,
): Promise<GenerateResult> {
  const { store, host } = ports.node;
  const { outcome, state, toolExecutions } = await fullResult(ports, runId, awaited, output);
  const { error, toolCallsUsed: _calls, durationMs, ...result } = outcome;
  const { spec } = state;
  const { pending, ready } = await store.read(countInbox, host, scopeOf(runId, spec));
  if (pending > 0 && state.lastChange) await forbidJoins(ports.node, scopeOf(runId, spec), state.lastChange);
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
