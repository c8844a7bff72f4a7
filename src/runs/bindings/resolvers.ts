import type { LanguageModelObject } from "../../core/model.ts";

/** Whose run is beginning, or is being taken up again. */
export interface ResolverRequest {
  account: string | undefined;
  /** The session at the root of the tree. */
  sessionId: string;
  /** The run's tool context. After a restart, only the values that could be stored are in it. */
  context: Record<string, unknown>;
}

/** A tenant's key for the model, a model of its own, or undefined for the host's. */
export type ResolvedModel = { apiKey: string } | LanguageModelObject | undefined;

/**
 * How a service gives each tenant's runs that tenant's key and secrets. Both are asked whenever a run begins or is taken
 * up again, on any node, and what they give is never stored.
 *
 * @example
 * const host = new Legate({ resolveModel: async ({ sessionId }) => ({ apiKey: await vault.keyOf(sessionId) }) });
 */
export interface Resolvers {
  /** Gives the key to call the model `name` with, or a model object in its place. Undefined leaves it as it is. */
  resolveModel?(request: ResolverRequest & { name: string }): ResolvedModel | PromiseLike<ResolvedModel>;
  /** Gives values for the tool context, which go on top of all others. */
  resolveContext?(
    request: ResolverRequest,
  ): Record<string, unknown> | undefined | PromiseLike<Record<string, unknown> | undefined>;
}
