import { newId } from "../core/ids.ts";
import type { ToolDescription } from "../core/model.ts";
import { type Caller, type CallOptions, callIdOf, hostCaller } from "../runs/base/caller.ts";
import { isBuiltIn } from "../runs/bindings/catalog.ts";
import type { Runtime } from "../runs/runtime.ts";
import { defaultMaxRuns } from "../runs/start/plan.ts";
import { invoke } from "../runs/tools/invoke.ts";
import { parseArguments } from "../schemas/arguments.ts";
import { releaseClaims } from "../store/claims.ts";

/** Calls a tool for host code, by the path that a model's call takes. A refusal is a value here too. */
export async function callAsModel(caller: Caller, name: string, input: unknown): Promise<unknown> {
  const { runtime, lineage, run } = caller;
  runtime.assertOpen();
  const tool = runtime.catalog.get(name);
  const toolbox = await runtime.catalog.toolbox(tool ? { ...lineage, tools: [name] } : lineage);
  const given = typeof input === "string" ? parseArguments(input) : { ok: true as const, value: input ?? {} };
  try {
    return await invoke({ ...caller, isModel: true }, toolbox, { name, given });
  } finally {
    if (!run && tool && !isBuiltIn(tool) && tool.claims) await runtime.store.write(releaseClaims, callIdOf(caller));
  }
}

export interface ListedTool extends ToolDescription {
  /** True for agents and the runtime's own tools; false for those that the application registered. */
  builtIn: boolean;
}

/** The tools that a model in the caller's place would be offered. */
export async function listOffered({ runtime, lineage }: Caller): Promise<ListedTool[]> {
  const { descriptions, tools } = await runtime.catalog.toolbox(lineage);
  return descriptions.map((description) => {
    const tool = tools.get(description.name)?.tool;
    return { ...description, builtIn: !!tool && isBuiltIn(tool) };
  });
}

export type ExternalTurnOptions = Pick<CallOptions, "sessionId" | "context">;

/** One turn of a loop that is not ours. Its calls share the caps and the joins of a turn. */
export interface ExternalTurn {
  listTools(): Promise<ListedTool[]>;
  executeTool(name: string, input: unknown, options?: { abortSignal?: AbortSignal }): Promise<unknown>;
}

/** The caller behind a turn of another loop. Inside a run, it is that run's turn. */
export function beginTurn(runtime: Runtime, options: ExternalTurnOptions): Caller {
  const base = hostCaller(runtime, options);
  const turnId = newId();
  if (!base.run) base.lineage = { ...base.lineage, turnId, runQuotas: [{ scope: turnId, max: defaultMaxRuns }] };
  return base;
}

export function callOfTurn(turn: Caller, abortSignal: AbortSignal | undefined = turn.ownSignal): Caller {
  return { ...turn, key: `${turn.key}${newId()}/`, ownSignal: abortSignal, inner: undefined };
}

export function openExternalTurn(runtime: Runtime, options: ExternalTurnOptions): ExternalTurn {
  const turn = beginTurn(runtime, options);
  return {
    listTools: () => listOffered(turn),
    executeTool: (name, input, { abortSignal } = {}) =>
      runtime.tasks.track(callAsModel(callOfTurn(turn, abortSignal), name, input)),
  };
}
