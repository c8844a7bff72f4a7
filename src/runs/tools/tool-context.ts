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

/** A field that is worked out only for a tool that reads it, and that a value of the application's replaces. */
function lazyField(name: string, read: (context: Context) => unknown): PropertyDescriptor & ThisType<Context> {
  return {
    configurable: true,
    get() {
      return read(this);
    },
    set(value) {
      Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
    },
  };
}

/** Each context has it as its own, so that a tool which spreads its context passes it on. */
const signalField = {
  ...lazyField("abortSignal", ({ [callFacts]: { caller } }) => caller.toolAbort?.signal ?? signalOf(caller)),
  enumerable: true,
};

class Context {
  [key: string]: unknown;
  declare [storePath]: string | undefined;
  declare [callFacts]: NonNullable<ToolContext[typeof callFacts]> & { caller: Caller };

  constructor(ports: ToolPorts, caller: Caller) {
    const { node, lineage, run } = caller;
    Object.assign(this, caller.context.values, caller.resolved);
    if (lineage.account !== undefined) this.account = lineage.account;
    this.sessionId = lineage.sessionId;
    this.rootSessionId = lineage.rootSession;
    this.agentDepth = lineage.depth;
    this.runId = run?.id ?? `host:${node.id}:${lineage.sessionId}`;
    Object.defineProperty(this, "abortSignal", signalField);
    this.idempotencyKey = callIdOf(caller);
    this[storePath] = node.store.path;
    this[callFacts] = {
      caller,
      byModel: readsAsModel(caller) && !!run,
      ask: (question) => askPerson(ports, caller, question),
      runs: () => Promise.all(lineage.ancestors.map((id) => factsOf(ports, id))),
    };
  }
}

/** What the AI SDK gives a tool besides `abortSignal`. */
const aiSdkOptions: Record<string, (context: Context) => unknown> = {
  toolCallId: (context) => context[callFacts].caller.toolCallId ?? context.idempotencyKey,
  /** Up to the reply that made the call. */
  messages: (context) => toModelMessagesWithoutFiles(context[callFacts].caller.run?.state.messages.slice(0, -1) ?? []),
  context: (context) => ({ ...context }),
  experimental_context: (context) => ({ ...context }),
};
for (const [name, read] of Object.entries(aiSdkOptions))
  Object.defineProperty(Context.prototype, name, lazyField(name, read));

/** What tools, hooks and lifecycles are given. */
export function contextOf(ports: ToolPorts, caller: Caller): ToolContext {
  return new Context(ports, caller) as unknown as ToolContext;
}

async function factsOf({ node, live, binder }: RecoveryPorts, id: string): Promise<RunFacts> {
  const spec = live.get(id)?.spec ?? ((await node.store.read(readSpec, id)) as RunSpec);
  const ended = !live.has(id) && (await node.store.read(findRun, id))?.phase === "done";
  // A limit on commands that a later release has set binds the runs that began before it.
  const commands = binder.catalog.agents.get(spec.agentKey ?? "")?.commands ?? spec.commands;
  const { kind, conversation, batchCall, isolation } = spec;
  return { id, kind, conversation, batchCall, isolation, commands, ended };
}
