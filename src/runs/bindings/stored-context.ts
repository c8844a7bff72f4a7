import { is } from "../../core/checks.ts";
import { fingerprintOf, identityOf, isJson } from "../../core/json.ts";
import type { RunSpec } from "../../core/run.ts";
import { holdsSecret } from "../../core/secrets.ts";
import type { ContextValues } from "../base/caller.ts";

interface SplitContext {
  sessionId?: string;
  agentDepth?: number;
  abortSignal?: AbortSignal;
  values: Record<string, unknown>;
}

/** Takes out the keys that the runtime owns, so that a tool may pass its whole context on. */
export function splitContext(context: Record<string, unknown> = {}): SplitContext {
  is.object(context, "The tool context");
  const { sessionId, agentDepth, abortSignal, ...others } = context;
  const { runId: _runId, rootSessionId: _root, idempotencyKey: _key, ...values } = others;
  if (sessionId !== undefined) is.key(sessionId, "sessionId");
  if (agentDepth !== undefined) is.countOrZero(agentDepth, "agentDepth");
  if (abortSignal !== undefined) is.signal(abortSignal, "abortSignal");
  return { sessionId, agentDepth, abortSignal, values } as SplitContext;
}

/** A tool context, split into what goes into the store and what stays in this process. */
export interface Storable {
  context: Record<string, unknown>;
  liveKeys?: string[];
  /** Equal for two contexts that hold the same JSON and the very same live objects. */
  identity: unknown;
}

/** A secret is treated as a live object is, so that the store never holds it. */
export function storable(context: Record<string, unknown>): Storable {
  const liveKeys = Object.keys(context).filter((key) => !isJson(context[key]) || holdsSecret(key, context[key]));
  if (liveKeys.length === 0) return { context, identity: context };
  const json = Object.fromEntries(Object.entries(context).filter(([key]) => !liveKeys.includes(key)));
  const identify = (value: unknown): unknown => {
    if (isJson(value)) return value;
    return Object(value) === value ? identityOf(value as object) : String(value);
  };
  const live = Object.fromEntries(liveKeys.map((key) => [key, identify(context[key])]));
  return { context: json, liveKeys, identity: [json, live] };
}

/** Puts a call's own values on top of those that it inherits. */
export function withValues({ values, fromHost }: ContextValues, given: Record<string, unknown>): ContextValues {
  const merged = { ...values, ...given };
  return {
    values: merged,
    fromHost: fromHost && { ...fromHost, keys: fromHost.keys.filter((key) => merged[key] === values[key]) },
  };
}

/** Never stored, so that a stamp cannot be used to guess a secret. */
let salt: string | undefined;

/** What was given to `setToolContext`. */
export class HostContext {
  readonly given: Record<string, unknown>;
  readonly sessionId: string | undefined;
  readonly agentDepth: number | undefined;
  readonly context: ContextValues;

  constructor(given: Record<string, unknown> = {}) {
    const { sessionId, agentDepth, values } = splitContext(given);
    const { context, liveKeys, identity } = storable(values);
    this.given = { ...given };
    this.sessionId = sessionId;
    this.agentDepth = agentDepth;
    this.context = { values };
    if (!liveKeys) return;
    salt ??= crypto.randomUUID();
    this.context.fromHost = {
      keys: liveKeys,
      rest: fingerprintOf(sessionId, context),
      stamp: fingerprintOf(salt, identity),
    };
  }

  /**
   * The live values that a run took from the host, if this is still the context that it took them from. The process
   * that began the run can tell for sure. Any other goes by the values that are no secret.
   */
  valuesFor(spec: RunSpec, nodeId: string): ContextValues {
    const { values, fromHost: now } = this.context;
    const then = spec.hostContext;
    if (!now || !then) return { values: {} };
    const restAgrees = (): boolean =>
      Object.keys(values).every(
        (key) => now.keys.includes(key) || fingerprintOf(values[key]) === fingerprintOf(spec.context[key]),
      );
    const isSame =
      then.rest === undefined
        ? restAgrees()
        : then.rest === now.rest && (spec.node !== nodeId || then.stamp === now.stamp);
    const keys = isSame ? then.keys.filter((key) => key in values) : [];
    return { values: Object.fromEntries(keys.map((key) => [key, values[key]])), fromHost: { ...now, keys } };
  }
}
