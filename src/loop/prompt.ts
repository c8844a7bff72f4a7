import type { AssistantMessage, Message } from "../core/messages.ts";
import type { ModelInfo, ToolDescription } from "../core/model.ts";
import type { Usage } from "../core/usage.ts";
import type { Route } from "./route.ts";
import type { RunState } from "./state.ts";

/** What one model call is about to say. */
export interface Prompt {
  /** Listeners hear nothing of a summary. An extraction pass is neither. */
  kind?: "conversation" | "summary";
  system: string | undefined;
  messages: readonly Message[];
  tools: readonly ToolDescription[];
  measured?: RunState["measured"];
  /** Makes it smaller if it can. */
  shrink?(): Promise<boolean>;
}

export interface Bill {
  /** What the provider reported. */
  usage: Usage;
  /** What is known of a reply that came with no count, or did not finish. */
  uncounted?: { writtenBytes: number; unfinishedMs?: number };
}

export interface Reservation {
  maxOutputTokens: number | undefined;
  /** Whether the budget, not the user, set that cap. */
  squeezed: boolean;
  forbidTools: boolean;
  settle(bill: Bill, reply?: AssistantMessage): void;
}

export interface Meter {
  /**
   * Undefined when the prompt has changed meanwhile: ask again. Throws a `Halt` when the budget is spent.
   * `outgrown` is the cap that cut the last try short, or 0.
   */
  reserve(route: Route, prompt: Prompt, outgrown: number): Promise<Reservation | undefined>;
}

/** A request that wants its place under a model's rate limits. */
export interface RateAsk {
  limits: Pick<ModelInfo, "requestsPerMinute" | "tokensPerMinute">;
  tokens: number;
  /** When it began to wait. */
  since: number;
}

/** What all the nodes of a store agree on before they call a provider. */
export interface Traffic {
  /** Gives the time at which the request may go, or undefined while the last minute's tokens leave no room. */
  book(id: string, ask: RateAsk): Promise<number | undefined>;
  /** Adds to the tokens that were counted at each time, or takes from them. */
  correct(id: string, changes: readonly (readonly [at: number, tokens: number])[]): Promise<void>;
  /** Waits while another call writes one of the prefixes to the cache, and gives those that this call is to write. */
  claim(tenant: string, prefixes: readonly string[]): Promise<string[]>;
  release(tenant: string, prefixes: readonly string[], warmUntil: number): Promise<void>;
}
