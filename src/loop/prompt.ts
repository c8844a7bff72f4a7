import type { AssistantMessage, Message } from "../core/messages.ts";
import type { ToolDescription } from "../core/model.ts";
import type { Usage } from "../core/usage.ts";
import type { RunState } from "./state.ts";

/** What one model call is about to say. */
export interface Prompt {
  system: string | undefined;
  messages: readonly Message[];
  tools: readonly ToolDescription[];
  measured?: RunState["measured"];
  /** Makes it smaller if it can. */
  shrink?(): Promise<boolean>;
}

export interface Reservation {
  maxOutputTokens: number | undefined;
  /** Whether the budget, not the user, set that cap. */
  squeezed: boolean;
  forbidTools: boolean;
  /** `usage` is undefined if the provider did not say what it billed. */
  settle(usage: Usage | undefined, reply: AssistantMessage | undefined): void;
}

export interface Meter {
  /**
   * Undefined when the prompt has changed meanwhile: ask again. Throws a `Halt` when the budget is spent.
   * `outgrown` is the cap that cut the last try short, or 0.
   */
  reserve(prompt: Prompt, outgrown: number): Promise<Reservation | undefined>;
}
