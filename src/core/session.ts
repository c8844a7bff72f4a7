import type { RunSpec } from "./run.ts";

/** The session of the calls that name none. */
export const defaultSession = "legate:default";

/**
 * Strangers may share the default session, so each conversation in it has a scope of its own, which begins with this.
 * As a scope itself, it stands for all of them together: the view that host code has.
 */
export const everyDefaultScope = `${defaultSession}/`;

/** Where an account's workers go that host code spawns with no session. */
export function accountScope(account: string): string {
  return `${everyDefaultScope}@${account}`;
}

/** The scope of a turn of another loop with no session. It has no run, so only its name can lead an erasure to it. */
export function turnScope(turnId: string, account: string | undefined): string {
  return everyDefaultScope + (JSON.stringify(account) ?? "") + turnId;
}

/** The conversation, or the turn of another loop, that a scope of the default session is for. */
export function conversationIn(scope: string): string | undefined {
  return /^legate:default\/(?:".*")?(\w+)$/s.exec(scope)?.[1];
}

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
