import type { Clock } from "../core/clock.ts";
import type { Model, ModelInfo } from "../core/model.ts";
import { Gate } from "./gate.ts";
import { findListing, type Listing } from "./price-table.ts";

/** How often a model call is tried again after a fault that may pass. */
export interface RetryOptions {
  /** Default 4. */
  maxRetries?: number;
  /** The first wait, which doubles with each try. Default 250. */
  baseDelayMs?: number;
}

/** A model with all that a host knows of it. */
export interface Route {
  model: Model;
  /** What the user gave, with the window from the price table once `lookUp` is done. */
  info: ModelInfo;
  listing?: Listing | undefined;
  /** The look in the price table, until it is done. */
  lookingUp?: Promise<void> | "done";
  gate: Gate;
  /** Lets one call at a time book its place under the rate limits. */
  turnstile: Gate;
  /** When each prefix that was sent lately leaves the provider's cache. */
  warmUntil: Map<string, number>;
  /** The output that a call is expected to have. */
  usualOutput: number;
  /** The output that a call may be billed on top of its cap. */
  beyondCap: number;
  /** Whether the model has counted more tokens in a prompt than its words allow. */
  countsBytes: boolean;
  /** Whether a call has given up on it for the next model, and none has succeeded since. */
  down: boolean;
  retry: Required<RetryOptions>;
}

/** Calls that share a route share its back-off, so keep one for each `Model`. */
export function createRoute(
  model: Model,
  info: ModelInfo | undefined,
  retry: RetryOptions | undefined,
  clock: Clock,
): Route {
  return {
    model,
    info: { ...info },
    gate: new Gate(clock),
    turnstile: new Gate(clock, 1),
    warmUntil: new Map(),
    usualOutput: 1024,
    beyondCap: model.traits.reasoningOutsideCap ? 4096 : 0,
    countsBytes: false,
    down: false,
    retry: { maxRetries: retry?.maxRetries ?? 4, baseDelayMs: retry?.baseDelayMs ?? 250 },
  };
}

/** Fills in the prices and window of a public model. Undefined when there is nothing to wait for. */
export function lookUp(route: Route): Promise<void> | undefined {
  route.lookingUp ??=
    findListing(route.model.name, route.model.address)?.then((listing) => {
      route.listing = listing;
      route.info.contextWindow ??= listing?.contextWindow;
      route.lookingUp = "done";
    }) ?? "done";
  return route.lookingUp === "done" ? undefined : route.lookingUp;
}
