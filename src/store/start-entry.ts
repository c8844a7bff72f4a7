// Every run stores its spec, so the fields that are empty or only repeat another are left out. Part of the store's format.
import type { RunSpec } from "../core/run.ts";

/** Reads only fields that are always stored. These values stay as they are, even if a default changes. */
function usualFields({ agentKey, task, rootSession, turnId, kind, models }: RunSpec): Partial<RunSpec> {
  return {
    label: task,
    sessionId: rootSession,
    conversation: turnId,
    depth: kind === "turn" ? 0 : 1,
    ancestors: kind === "turn" ? [] : [turnId],
    tools: [],
    excluded: [],
    agents: agentKey === undefined ? [] : [agentKey],
    budgets: [],
    runQuotas: [{ scope: turnId, max: 256 }],
    costBound: false,
    context: {},
    model: models[0]?.name,
    needsSlot: kind === "worker",
  };
}

function isSame(value: unknown, usual: unknown): boolean {
  return typeof usual === "object" ? JSON.stringify(value) === JSON.stringify(usual) : value === usual;
}

export function startBody(at: number, spec: RunSpec): string {
  const stored: Record<string, unknown> = { ...spec };
  const usual: Record<string, unknown> = usualFields(spec);
  for (const field in usual) if (isSame(stored[field], usual[field])) stored[field] = undefined;
  return JSON.stringify({ type: "start", at, spec: stored });
}

export function wholeSpec(stored: RunSpec): RunSpec {
  return { ...usualFields(stored), ...stored };
}
