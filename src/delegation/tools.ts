// The runtime's own tools, as a model sees them. The host's methods of the same purpose share what lies behind them.

import { LegateError } from "../core/errors.ts";
import type { JsonSchema } from "../core/schema.ts";
import { descriptions, fieldHints, prompts, refusals, results } from "../core/wording.ts";
import { type Caller, reachOf, readsAsModel } from "../runs/base/caller.ts";
import { type BuiltInTool, passedFiles } from "../runs/bindings/toolbox.ts";
import { findVisible } from "../runs/control/access.ts";
import { type Collection, collect, leanOutcome } from "../runs/control/collect.ts";
import { beginLeg, continueLeg, stopRun } from "../runs/control/legs.ts";
import { type PageRequest, readPage } from "../runs/tools/artifacts.ts";
import { clearAgent } from "../runs/tools/clearance.ts";
import { visibleFile } from "../runs/tools/files.ts";
import { ownerOf } from "../store/artifacts.ts";
import { countInbox } from "../store/inboxes.ts";
import { toolResultOf } from "./agent-tool.ts";
import {
  agentNamed,
  agentsAmong,
  cancelWorkers,
  type DelegateCollectRequest,
  type DelegationToolOptions,
  defaultBackgroundDepth,
  findAgent,
  findOwnWorker,
  spawn,
  steer,
  type WorkerRequest,
} from "./background.ts";
import { checkListSize, delegateEach } from "./each.ts";
import { fields, someText, text } from "./fields.ts";
import type { DelegationPorts } from "./ports.ts";
import { filesOf } from "./workers.ts";

const integer = { type: "integer" };

export const retrieveContext: BuiltInTool = {
  description: descriptions.retrieve_context,
  inputSchema: fields(
    { artifactId: text, offset: { ...integer, minimum: 0 }, limit: { ...integer, minimum: 1 }, search: text },
    "artifactId",
  ),
  companion: "any-tool",
  bounded: true,
  tailor: (_offered, { depth }) => ({
    // A worker's instructions are its author's own, so the limit on its answer is told here.
    description: descriptions.retrieve_context + (depth > 0 ? ` ${prompts.answerLimit}` : ""),
    // Nearly every call pays for this, and no model needs telling that a position is not negative.
    parameters: fields({ artifactId: text, offset: integer, limit: integer, search: text }, "artifactId"),
  }),
  async run(request: PageRequest & { artifactId: string }, caller) {
    // An artifact's id has a dot, and a file's has none.
    const file = request.artifactId.includes(".") ? undefined : await visibleFile(caller, request.artifactId);
    if (!file) return readPage(caller, request.artifactId, request);
    caller.files = [file];
    return results.file;
  },
};

export const handleTools = (ports: DelegationPorts): Record<string, BuiltInTool> => ({
  continue_agent: {
    description: descriptions.continue_agent,
    inputSchema: fields({ handle: text, guidance: text }, "handle"),
    companion: "handles",
    bookkeeping: true,
    async run({ handle, guidance }: { handle: string; guidance?: string }, caller) {
      // A finished agent's result has no handle, only the id of its report.
      const info = await findVisible(caller, handle.includes(".") ? ownerOf(handle) : handle, "handle");
      return toolResultOf(caller, await continueLeg(ports, caller, info, { guidance, followsUp: !!guidance }));
    },
  },
  stop_agent: {
    description: descriptions.stop_agent,
    inputSchema: fields({ handle: text }, "handle"),
    companion: "handles",
    bookkeeping: true,
    run: async ({ handle }, caller) =>
      toolResultOf(caller, await stopRun(ports, caller, (await findVisible(caller, handle, "handle")).runId)),
  },
});

export async function collectFor(
  ports: DelegationPorts,
  caller: Caller,
  { mode, workerId, waitMs }: Omit<DelegateCollectRequest, "mode"> & Pick<Collection, "mode">,
): ReturnType<typeof collect> {
  return collect(ports, caller, { mode, waitMs, worker: workerId ? await findOwnWorker(caller, workerId) : undefined });
}

const described = (schema: JsonSchema, description: string): JsonSchema => ({ ...schema, description });
const texts = { type: "array", items: text };
const workerFields = {
  tools: described(texts, fieldHints.tools),
  fork: described({ type: "boolean" }, fieldHints.fork),
};
const taskFields = {
  task: text,
  scope: described(text, fieldHints.scope),
  context: described(text, fieldHints.context),
  ...workerFields,
};
const eachFields = { task: described(text, fieldHints.eachTask), items: { ...texts, minItems: 1 }, ...workerFields };

function* tasksOf(task: string, items: readonly string[] | undefined): Generator<string> {
  if (!items) yield task;
  else for (const item of items) yield `${task}\n${item}`;
}

/** What `delegate_task` and `delegate_each` have in common. */
function startingTool(
  ports: DelegationPorts,
  own: Record<string, JsonSchema>,
  required: string[],
  run: (request: WorkerRequest & { items: string[] }, caller: Caller) => Promise<unknown>,
): Omit<BuiltInTool, "description"> {
  const { catalog, routes } = ports.binder;
  return {
    inputSchema: fields({ ...own, model: text, agent: text }, ...required),
    takesFiles: true,
    // An agent that needs approval needs it here too.
    get needsApproval(): BuiltInTool["needsApproval"] {
      const guarded = agentsAmong(catalog, catalog.names).filter((agent) => agent.needsApproval);
      if (guarded.length === 0) return undefined;
      return async ({ agent: name, task, items }, context) => {
        const { needsApproval = false } = agentNamed(guarded, name) ?? {};
        if (typeof needsApproval !== "function") return needsApproval;
        for (const each of tasksOf(task, items)) if (await needsApproval({ task: each }, context)) return true;
        return false;
      };
    },
    // A choice is shown only where there is something to choose.
    tailor(offered) {
      const choices = { model: routes.aliases, agent: agentsAmong(catalog, offered).map(({ name }) => name) };
      const shown = Object.entries(choices).flatMap(([field, names]) =>
        names.length > 0 ? [[field, { ...text, enum: names }]] : [],
      );
      return { parameters: fields({ ...own, ...Object.fromEntries(shown) }, ...required) };
    },
    async run({ task, items, scope, context, tools, fork, model, agent, [passedFiles]: ids }, caller) {
      if (model && !routes.aliases.includes(model))
        throw new LegateError("not-allowed", refusals.notAChoice("model", model, routes.aliases));
      if (items) checkListSize(caller, task, items.length);
      if (agent && ports.hooks.beforeTool) {
        const { name } = findAgent(catalog, caller, agent);
        for (const each of tasksOf(task, items)) await clearAgent(ports, caller, name, each);
      }
      // Models fill in fields that they do not mean, so an empty one counts as left out.
      const chosen = { tools: tools?.length ? tools : undefined, model: model || undefined, agent: agent || undefined };
      return run({ task, items, scope, context, fork, ...chosen, files: ids && (await filesOf(caller, ids)) }, caller);
    },
  };
}

export function backgroundTools(ports: DelegationPorts, options: DelegationToolOptions): Record<string, BuiltInTool> {
  const { catalog } = ports.binder;
  const { store, host } = ports.node;
  const maxDepth = options.maxDepth ?? defaultBackgroundDepth;
  const delegateTask = startingTool(ports, taskFields, ["task"], async (request, caller) => {
    const { runId: _runId, ...handle } = await spawn(ports, caller, request, options);
    const passable = request.agent ? catalog.names : caller.lineage.tools;
    const denied = request.tools?.filter((name) => catalog.names.includes(name) && !passable.includes(name)) ?? [];
    const note = handle.joined ? results.joined : denied.length > 0 && results.without(denied);
    return { ...handle, ...(note && { note }), ...(await store.read(countInbox, host, reachOf(caller))) };
  });
  const each = startingTool(ports, eachFields, ["task", "items"], (request, caller) =>
    delegateEach(ports, caller, request, options),
  );
  return {
    delegate_task: Object.assign(delegateTask, { description: descriptions.delegate_task, maxDepth, leads: true }),
    delegate_each: Object.assign(each, { description: descriptions.delegate_each, maxDepth, bounded: true }),
    collect_results: {
      description: descriptions.collect_results,
      inputSchema: fields({
        mode: { ...text, enum: ["any", "all"] },
        workerId: text,
        waitMs: { type: "number", minimum: 0 },
      }),
      maxDepth,
      bookkeeping: true,
      bounded: true,
      follows: true,
      async run(request: DelegateCollectRequest, caller) {
        const collected = await collectFor(ports, caller, { ...request, mode: request.mode ?? "ready" });
        return readsAsModel(caller) ? { ...collected, completed: collected.completed.map(leanOutcome) } : collected;
      },
    },
    message_worker: {
      description: descriptions.message_worker,
      inputSchema: fields({ workerId: text, message: someText }, "workerId", "message"),
      maxDepth,
      repeatable: false,
      leads: true,
      follows: true,
      run: ({ workerId, message }, caller) => messageWorker(ports, caller, workerId, message),
    },
    cancel_worker: {
      description: descriptions.cancel_worker,
      inputSchema: fields({ workerId: text }, "workerId"),
      maxDepth,
      ordered: true,
      run: async ({ workerId }, caller) => ({ cancelled: (await cancelWorkers(ports, caller, workerId)) > 0 }),
    },
  };
}

/** Steers a worker that is at work. One that has finished, or has asked something, goes on and has a new outcome. */
async function messageWorker(
  ports: DelegationPorts,
  caller: Caller,
  workerId: string,
  message: string,
): Promise<object> {
  const worker = await findOwnWorker(caller, workerId);
  const look = () => findVisible({ ...caller, isModel: false }, worker.runId, "handle");
  const { phase, stopReason } = await look();
  const asks = phase === "paused" && stopReason === "question";
  if (!asks && (await steer(caller, workerId, message)).delivered) return { delivered: true };
  const info = await look();
  if (!asks && (info.phase !== "done" || info.stopReason === "aborted")) return { delivered: false };
  // Its new outcome would take the place of one that nobody has read.
  const [earlier] = (await collect(ports, caller, { worker, waitMs: 0 })).completed;
  await beginLeg(ports, caller, info, { guidance: message, followsUp: true, workerId });
  caller.waited = undefined;
  caller.run?.addWorker(worker.runId);
  return { delivered: true, ...(earlier && { earlier: leanOutcome(earlier) }) };
}
