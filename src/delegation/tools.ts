// The runtime's own tools, as a model sees them. The host's methods of the same purpose share what lies behind them.
import { LegateError } from "../core/errors.ts";
import type { JsonSchema } from "../core/schema.ts";
import { descriptions, refusals } from "../core/wording.ts";
import type { Caller } from "../runs/base/caller.ts";
import type { BuiltInTool } from "../runs/bindings/catalog.ts";
import { collect } from "../runs/control/collect.ts";
import { continueLeg, findVisible, stopRun } from "../runs/control/legs.ts";
import type { Runtime } from "../runs/runtime.ts";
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

export const text = { type: "string" };
const someText = { type: "string", minLength: 1 };

export function fields(properties: Record<string, JsonSchema>, ...required: string[]): JsonSchema {
  return { type: "object", properties, ...(required.length > 0 && { required }) };
}

export const retrieveContext: BuiltInTool = {
  description: descriptions.retrieve_context,
  inputSchema: fields(
    { artifactId: text, offset: { type: "integer", minimum: 0 }, limit: { type: "integer", minimum: 1 }, search: text },
    "artifactId",
  ),
  companion: "any-tool",
  bounded: true,
  run: (request: PageRequest & { artifactId: string }, caller) => readPage(caller, request.artifactId, request),
};

export const handleTools: Record<string, BuiltInTool> = {
  continue_agent: {
    description: descriptions.continue_agent,
    inputSchema: fields({ handle: text, guidance: text }, "handle"),
    companion: "handles",
    bookkeeping: true,
    run: async ({ handle, guidance }, caller) =>
      toolResultOf(await continueLeg(caller, await findVisible(caller, handle, "handle"), guidance)),
  },
  stop_agent: {
    description: descriptions.stop_agent,
    inputSchema: fields({ handle: text }, "handle"),
    companion: "handles",
    bookkeeping: true,
    run: async ({ handle }, caller) =>
      toolResultOf(await stopRun(caller, (await findVisible(caller, handle, "handle")).runId)),
  },
};

export async function collectFor(
  caller: Caller,
  { mode, workerId, waitMs }: DelegateCollectRequest,
): ReturnType<typeof collect> {
  return collect(caller, { mode, waitMs, worker: workerId ? await findOwnWorker(caller, workerId) : undefined });
}

const spawnFields = { task: text, scope: text, context: text, tools: { type: "array", items: text } };

export function backgroundTools(runtime: Runtime, options: DelegationToolOptions): Record<string, BuiltInTool> {
  const maxDepth = options.maxDepth ?? defaultBackgroundDepth;
  return {
    delegate_task: {
      description: descriptions.delegate_task,
      inputSchema: fields({ ...spawnFields, model: text, agent: text }, "task"),
      maxDepth,
      givesHandles: "on-budget",
      // A choice is shown only where there is something to choose.
      tailor(offered) {
        const choices = { model: runtime.routes.aliases, agent: agentsAmong(runtime, offered).map(({ name }) => name) };
        const shown = Object.entries(choices).flatMap(([field, names]) =>
          names.length > 0 ? [[field, { ...text, enum: names }]] : [],
        );
        return {
          description: descriptions.delegate_task,
          parameters: fields({ ...spawnFields, ...Object.fromEntries(shown) }, "task"),
        };
      },
      async run({ task, scope, context, tools, model, agent }: DelegateSpawnOptions & { model?: string }, caller) {
        const { aliases } = runtime.routes;
        if (model && !aliases.includes(model))
          throw new LegateError("not-allowed", refusals.notAChoice("model", model, aliases));
        const request = { task, scope, context, tools, model: model || undefined, agent: agent || undefined };
        const { runId: _runId, ...handle } = await spawn(caller, request, options);
        return { ...handle, ...(await runtime.store.read(countInbox, runtime.host, caller.scope)) };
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
      run: (request: DelegateCollectRequest, caller) => collectFor(caller, request),
    },
    message_worker: {
      description: descriptions.message_worker,
      inputSchema: fields({ workerId: text, message: someText }, "workerId", "message"),
      maxDepth,
      repeatable: false,
      run: ({ workerId, message }, caller) => steer(caller, workerId, message),
    },
    cancel_worker: {
      description: descriptions.cancel_worker,
      inputSchema: fields({ workerId: text }, "workerId"),
      maxDepth,
      run: async ({ workerId }, caller) => ({ cancelled: (await cancelWorkers(caller, workerId)) > 0 }),
    },
  };
}
