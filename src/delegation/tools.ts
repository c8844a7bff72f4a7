// The runtime's own tools, as a model sees them. The host's methods of the same purpose share what lies behind them.

import { LegateError } from "../core/errors.ts";
import { descriptions, refusals, results } from "../core/wording.ts";
import type { Caller } from "../runs/base/caller.ts";
import type { BuiltInTool } from "../runs/bindings/catalog.ts";
import { findVisible } from "../runs/control/access.ts";
import { collect } from "../runs/control/collect.ts";
import { continueLeg, stopRun } from "../runs/control/legs.ts";
import { type PageRequest, readPage } from "../runs/tools/artifacts.ts";
import { countInbox } from "../store/inboxes.ts";
import { toolResultOf } from "./agent-tool.ts";
import {
  agentsAmong,
  cancelWorkers,
  type DelegateCollectRequest,
  type DelegateSpawnOptions,
  type DelegationToolOptions,
  defaultBackgroundDepth,
  findOwnWorker,
  spawn,
  steer,
} from "./background.ts";
import { fields, someText, text } from "./fields.ts";
import type { DelegationPorts } from "./ports.ts";

export const retrieveContext: BuiltInTool = {
  description: descriptions.retrieve_context,
  inputSchema: fields(
    { artifactId: text, offset: { type: "integer", minimum: 0 }, limit: { type: "integer", minimum: 1 }, search: text },
    "artifactId",
  ),
  companion: "any-tool",
  bounded: true,
  tailor: (_offered, { depth }) =>
    depth > 0 ? { description: `${descriptions.retrieve_context} ${descriptions.answerLimit}` } : {},
  run: (request: PageRequest & { artifactId: string }, caller) => readPage(caller, request.artifactId, request),
};

export const handleToolNames = ["continue_agent", "stop_agent"];

export const handleTools = (ports: DelegationPorts): Record<string, BuiltInTool> => ({
  continue_agent: {
    description: descriptions.continue_agent,
    inputSchema: fields({ handle: text, guidance: text }, "handle"),
    companion: "handles",
    bookkeeping: true,
    run: async ({ handle, guidance }, caller) =>
      toolResultOf(await continueLeg(ports, caller, await findVisible(caller, handle, "handle"), guidance)),
  },
  stop_agent: {
    description: descriptions.stop_agent,
    inputSchema: fields({ handle: text }, "handle"),
    companion: "handles",
    bookkeeping: true,
    run: async ({ handle }, caller) =>
      toolResultOf(await stopRun(ports, caller, (await findVisible(caller, handle, "handle")).runId)),
  },
});

export async function collectFor(
  ports: DelegationPorts,
  caller: Caller,
  { mode, workerId, waitMs }: DelegateCollectRequest,
): ReturnType<typeof collect> {
  return collect(ports, caller, { mode, waitMs, worker: workerId ? await findOwnWorker(caller, workerId) : undefined });
}

const spawnFields = { task: text, scope: text, context: text, tools: { type: "array", items: text } };

export function backgroundTools(ports: DelegationPorts, options: DelegationToolOptions): Record<string, BuiltInTool> {
  const { catalog, routes } = ports.binder;
  const { store, host } = ports.node;
  const maxDepth = options.maxDepth ?? defaultBackgroundDepth;
  return {
    delegate_task: {
      description: descriptions.delegate_task,
      inputSchema: fields({ ...spawnFields, model: text, agent: text }, "task"),
      maxDepth,
      leads: true,
      // An agent that needs approval needs it in the background too.
      get needsApproval(): BuiltInTool["needsApproval"] {
        const guarded = agentsAmong(catalog, catalog.names).filter((agent) => agent.needsApproval);
        if (guarded.length === 0) return undefined;
        return ({ agent: name, task }, context) => {
          const { needsApproval = false } =
            guarded.find((agent) => agent.name === name || agent.definition.id === name) ?? {};
          return typeof needsApproval === "function" ? needsApproval({ task }, context) : needsApproval;
        };
      },
      // A choice is shown only where there is something to choose.
      tailor(offered) {
        const choices = { model: routes.aliases, agent: agentsAmong(catalog, offered).map(({ name }) => name) };
        const shown = Object.entries(choices).flatMap(([field, names]) =>
          names.length > 0 ? [[field, { ...text, enum: names }]] : [],
        );
        return {
          description: descriptions.delegate_task,
          parameters: fields({ ...spawnFields, ...Object.fromEntries(shown) }, "task"),
        };
      },
      async run({ task, scope, context, tools, model, agent }: DelegateSpawnOptions & { model?: string }, caller) {
        const { aliases } = routes;
        if (model && !aliases.includes(model))
          throw new LegateError("not-allowed", refusals.notAChoice("model", model, aliases));
        const request = {
          task,
          scope,
          context,
          tools: tools?.length ? tools : undefined,
          model: model || undefined,
          agent: agent || undefined,
        };
        const { runId: _runId, ...handle } = await spawn(ports, caller, request, options);
        const passable = agent ? catalog.names : caller.lineage.tools;
        const denied = tools?.filter((name) => catalog.names.includes(name) && !passable.includes(name)) ?? [];
        const note = handle.joined ? results.joined : denied.length > 0 && results.without(denied);
        return { ...handle, ...(note && { note }), ...(await store.read(countInbox, host, caller.scope)) };
      },
    },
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
      run: (request: DelegateCollectRequest, caller) => collectFor(ports, caller, request),
    },
    message_worker: {
      description: descriptions.message_worker,
      inputSchema: fields({ workerId: text, message: someText }, "workerId", "message"),
      maxDepth,
      repeatable: false,
      leads: true,
      follows: true,
      run: ({ workerId, message }, caller) => steer(caller, workerId, message),
    },
    cancel_worker: {
      description: descriptions.cancel_worker,
      inputSchema: fields({ workerId: text }, "workerId"),
      maxDepth,
      leads: true,
      follows: true,
      run: async ({ workerId }, caller) => ({ cancelled: (await cancelWorkers(ports, caller, workerId)) > 0 }),
    },
  };
}
