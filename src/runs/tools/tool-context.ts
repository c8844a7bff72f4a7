import type { RunFacts } from "../../core/lifecycle.ts";
import type { RunSpec } from "../../core/run.ts";
import { callFacts, storePath, type ToolContext } from "../../core/tool.ts";
import { findRun, readSpec } from "../../store/queries.ts";
import { type Caller, callIdOf } from "../base/caller.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";

/** The signal that cuts a call short: its run's, its own, or else its host's. */
export function signalOf({ node, signal, ownSignal }: Caller): AbortSignal {
  return signal && ownSignal ? AbortSignal.any([signal, ownSignal]) : (ownSignal ?? signal ?? node.lifetime.signal);
}

/** What tools, hooks and lifecycles are given. */
export function contextOf(ports: RecoveryPorts, caller: Caller): ToolContext {
  const { node, lineage, run, isModel } = caller;
  return {
    ...caller.context.values,
    ...caller.resolved,
    sessionId: lineage.sessionId,
    rootSessionId: lineage.rootSession,
    agentDepth: lineage.depth,
    runId: run?.id ?? `host:${node.id}:${lineage.sessionId}`,
    abortSignal: caller.toolSignal ?? signalOf(caller),
    idempotencyKey: callIdOf(caller),
    [storePath]: node.store.path,
    [callFacts]: {
      byModel: isModel && !!run,
      runs: () => Promise.all(lineage.ancestors.map((id) => factsOf(ports, id))),
    },
  };
}

async function factsOf({ node, live, binder }: RecoveryPorts, id: string): Promise<RunFacts> {
  const spec = live.get(id)?.spec ?? ((await node.store.read(readSpec, id)) as RunSpec);
  const ended = !live.has(id) && (await node.store.read(findRun, id))?.phase === "done";
  // A limit on commands that a later release has set binds the runs that began before it.
  const commands = binder.catalog.agents.get(spec.agentKey ?? "")?.commands ?? spec.commands;
  return { id, kind: spec.kind, isolation: spec.isolation, commands, ended };
}
