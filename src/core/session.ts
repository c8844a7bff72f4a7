import type { RunSpec } from "./run.ts";

/** The session of the calls that name none. */
export const defaultSession = "legate:default";

/**
 * Strangers may share the default session, so each conversation in it has a scope of its own, which begins with this.
 * As a scope itself, it stands for all of them together: the view that host code has.
 */
export const everyDefaultScope = `${defaultSession}/`;

export function isDefaultScope(scope: string): boolean {
  return scope === defaultSession || scope.startsWith(everyDefaultScope);
}

/** Whose checklist and background workers a run uses. */
export function scopeOf(runId: string, spec: RunSpec): string {
  if (spec.kind === "worker" || spec.needsSlot) return runId;
  return spec.sessionId === defaultSession && !spec.unpartitioned
    ? everyDefaultScope + spec.conversation
    : spec.sessionId;
}
