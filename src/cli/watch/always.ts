import type { ApprovalRequest } from "../../index.ts";

/** The calls that the user has allowed for as long as this process lives. */
export class AlwaysAllowed {
  readonly #calls = new Set<string>();

  async covers(request: ApprovalRequest): Promise<boolean> {
    return this.#calls.has(keyOf(request));
  }

  /** What "always" would allow, in words, and the way to allow it. */
  async offerFor(request: ApprovalRequest): Promise<{ scope: string; accept(): void }> {
    return { scope: "this exact call", accept: () => this.#calls.add(keyOf(request)) };
  }
}

function keyOf({ toolName, input }: ApprovalRequest): string {
  return JSON.stringify([toolName, input]);
}
