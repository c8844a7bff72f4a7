import type { ApprovalRequest } from "../../index.ts";
import { ruleFor, rulesCover } from "../../workspace/index.ts";
import { shellWord } from "../terminal/text.ts";

/** The calls that the user has allowed for as long as this process lives. */
export class AlwaysAllowed {
  readonly #rules: string[] = [];
  /** Calls that no rule can cover, such as chained commands. */
  readonly #exactCalls = new Set<string>();

  async covers(request: ApprovalRequest): Promise<boolean> {
    const command = commandOf(request);
    return this.#exactCalls.has(keyOf(request)) || (command !== undefined && rulesCover(this.#rules, command));
  }

  /** What "always" would allow, in words, and the way to allow it. */
  async offerFor(request: ApprovalRequest): Promise<{ scope: string; accept(): void }> {
    const command = commandOf(request);
    const rule = command && (await ruleFor(command));
    if (rule) return { scope: shellWord(rule), accept: () => this.#rules.push(rule) };
    return { scope: "this exact call", accept: () => this.#exactCalls.add(keyOf(request)) };
  }
}

function commandOf({ toolName, input }: ApprovalRequest): string | undefined {
  return toolName === "run_command" ? (input as { command: string }).command : undefined;
}

function keyOf(request: ApprovalRequest): string {
  return JSON.stringify([request.toolName, commandOf(request) ?? request.input]);
}
