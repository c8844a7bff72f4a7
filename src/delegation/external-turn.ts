import { callKeys } from "../core/call-key.ts";
import { newId } from "../core/ids.ts";
import type { ToolDescription } from "../core/model.ts";
import { defaultSession, turnScope } from "../core/session.ts";
import { type Caller, callIdOf } from "../runs/base/caller.ts";
import { unlessCutOff } from "../runs/base/until.ts";
import { isBuiltIn } from "../runs/bindings/toolbox.ts";
import { forbidJoins } from "../runs/control/collect.ts";
import { type CallOptions, hostCaller, joinAccount, needsAccount } from "../runs/start/host-caller.ts";
import { defaultMaxRuns } from "../runs/start/plan.ts";
import { invoke } from "../runs/tools/invoke.ts";
import { parseArguments } from "../schemas/arguments.ts";
import { releaseClaims } from "../store/claims.ts";
import type { DelegationPorts } from "./ports.ts";

/** Calls a tool for host code, by the path that a model's call takes. A refusal is a value here too. */
export async function callAsModel(
  ports: DelegationPorts,
  caller: Caller,
  name: string,
  input: unknown,
): Promise<unknown> {
  const { node, lineage, run, context } = caller;
  const { binder } = ports;
  node.assertOpen();
  const tool = binder.catalog.get(name);
  const toolbox = await binder.catalog.toolbox(tool ? { ...lineage, tools: [name] } : lineage);
  const given = typeof input === "string" ? parseArguments(input) : { ok: true as const, value: input ?? {} };
  if (needsAccount(caller)) await joinAccount(caller);
  const resolved = await unlessCutOff(
    caller,
    binder.resolveContext({ account: caller.lineage.account, sessionId: lineage.rootSession, context: context.values }),
  );
  try {
    const { value, input: ran } = await invoke(ports, { ...caller, resolved, isModel: true }, toolbox, { name, given });
    if (ran !== undefined && tool && !isBuiltIn(tool) && !tool.readOnly) await forbidJoins(node, caller.scope, newId());
    return value;
  } finally {
    if (!run && tool && !isBuiltIn(tool) && tool.claims) await node.store.write(releaseClaims, callIdOf(caller));
  }
}

/** A tool as a model is shown it. */
export interface ListedTool extends ToolDescription {
  /** True for agents and the runtime's own tools; false for those that the application registered. */
  builtIn: boolean;
}

/** The tools that a model in the caller's place would be offered. */
export async function listOffered({ binder }: DelegationPorts, { lineage }: Caller): Promise<ListedTool[]> {
  const { descriptions, tools } = await binder.catalog.toolbox(lineage);
  return descriptions.map((description) => {
    const tool = tools.get(description.name)?.tool;
    return { ...description, builtIn: !!tool && isBuiltIn(tool) };
  });
}

/** Whose turn of another loop it is, and what its tools find in their context. */
export type ExternalTurnOptions = Pick<CallOptions, "account" | "sessionId" | "context">;

/** One turn of a loop that is not ours. Its calls share the caps and the joins of a turn. */
export interface ExternalTurn {
  listTools(): Promise<ListedTool[]>;
  executeTool(name: string, input: unknown, options?: { abortSignal?: AbortSignal }): Promise<unknown>;
}

/** The caller behind a turn of another loop. Inside a run, it is that run's turn. */
export function beginTurn(ports: DelegationPorts, options: ExternalTurnOptions): Caller {
  const base = hostCaller(ports, options);
  const turnId = newId();
  if (base.run) return base;
  const runQuotas = [{ scope: turnId, max: defaultMaxRuns }];
  const { account, sessionId } = base.lineage;
  const scope = sessionId === defaultSession ? turnScope(turnId, account) : base.scope;
  return { ...base, scope, lineage: { ...base.lineage, turnId, conversation: turnId, runQuotas } };
}

export function callOfTurn(turn: Caller, abortSignal: AbortSignal | undefined = turn.ownSignal): Caller {
  return { ...turn, key: callKeys.fresh(turn.key), ownSignal: abortSignal, inner: undefined };
}

export function openExternalTurn(ports: DelegationPorts, options: ExternalTurnOptions): ExternalTurn {
  const turn = beginTurn(ports, options);
  return {
    listTools: () => listOffered(ports, turn),
    executeTool: (name, input, { abortSignal } = {}) =>
      ports.node.serve(callAsModel(ports, callOfTurn(turn, abortSignal), name, input)),
  };
}
