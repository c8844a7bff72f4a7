import type { ToolContext } from "./tool.ts";

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches returns nothing
type Verdict<Change> = Change | undefined | void | Promise<Change | undefined | void>;

/**
 * Functions that see every tool call and every answer, at any depth. A hook that throws denies.
 *
 * @example
 * const hooks: Hooks = { beforeTool: ({ toolName }) => (toolName === "refund" ? { deny: "Refunds are off." } : undefined) };
 */
export interface Hooks {
  /** Runs once the input is valid, and before anyone is asked to approve it. */
  beforeTool?(
    call: { toolName: string; input: unknown },
    context: ToolContext,
  ): Verdict<{ deny: string } | { input: unknown }>;
  /** The text that it returns is all that is stored or shown of the result. */
  afterTool?(call: { toolName: string; input: unknown; text: string }, context: ToolContext): Verdict<{ text: string }>;
  /** `retry` is said to the model, which then answers again. `content` takes the place of its answer. */
  beforeAnswer?(
    answer: { agentId: string; content: string },
    context: ToolContext,
  ): Verdict<{ retry: string } | { content: string }>;
}
