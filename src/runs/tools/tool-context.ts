import { toModelMessagesWithoutFiles } from "../../content/to-messages.ts";
import type { RunFacts } from "../../core/lifecycle.ts";
import type { RunSpec } from "../../core/run.ts";
import { callFacts, storePath, type ToolContext } from "../../core/tool.ts";
import { findRun, readSpec } from "../../store/queries.ts";
import { type Caller, callIdOf, readsAsModel } from "../base/caller.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { askPerson } from "./approvals.ts";
import type { ToolPorts } from "./ports.ts";

/** The signal that cuts a call short: its run's, its own, or else its host's. */
export function signalOf({ node, signal, ownSignal }: Caller): AbortSignal {
  return signal && ownSignal ? AbortSignal.any([signal, ownSignal]) : (ownSignal ?? signal ?? node.lifetime.signal);
}

function callerOf(context: ToolContext): Caller {
  return (context[callFacts] as unknown as { caller: Caller }).caller;
}

/** What the AI SDK gives a tool besides `abortSignal`. It is inherited, so that it is made only for a tool that reads it. */
const aiSdkOptions: ThisType<ToolContext> = {
  get toolCallId() {
    return callerOf(this).toolCallId ?? this.idempotencyKey;
  },
  /** Up to the reply that made the call. */
  get messages() {
    return toModelMessagesWithoutFiles(callerOf(this).run?.state.messages.slice(0, -1) ?? []);
  },
  get context() {
    return { ...this };
  },
  get experimental_context() {
    return { ...this };
  },
};

/** What tools, hooks and lifecycles are given. */
export function contextOf(ports: ToolPorts, caller: Caller): ToolContext {
  const { node, lineage, run } = caller;
  return {
    __proto__: aiSdkOptions,
    ...caller.context.values,
    ...caller.resolved,
    ...(lineage.account !== undefined && { account: lineage.account }),
    sessionId: lineage.sessionId,
    rootSessionId: lineage.rootSession,
    agentDepth: lineage.depth,
    runId: run?.id ?? `host:${node.id}:${lineage.sessionId}`,
    abortSignal: caller.toolSignal ?? signalOf(caller),
    idempotencyKey: callIdOf(caller),
    [storePath]: node.store.path,
    [callFacts]: {
      caller,
      byModel: readsAsModel(caller) && !!run,
      ask: (question) => askPerson(ports, caller, question),
      runs: () => Promise.all(lineage.ancestors.map((id) => factsOf(ports, id))),
    },
  } as ToolContext;
}

async function factsOf({ node, live, binder }: RecoveryPorts, id: string): Promise<RunFacts> {
  const spec = live.get(id)?.spec ?? ((await node.store.read(readSpec, id)) as RunSpec);
  const ended = !live.has(id) && (await node.store.read(findRun, id))?.phase === "done";
  // A limit on commands that a later release has set binds the runs that began before it.
  const commands = binder.catalog.agents.get(spec.agentKey ?? "")?.commands ?? spec.commands;
  return { id, kind: spec.kind, isolation: spec.isolation, commands, ended };
}
