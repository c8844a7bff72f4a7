import type { Message } from "../core/messages.ts";
import type { ModelRequest } from "../core/model.ts";

const capName = /max(imum)?[_ ]?(completion|output|new)?[_ ]?tokens/i;
const statedCeiling =
  /(?:at most|less than or equal to|(?:is|should be) \[1,|\d >|<=|model limit of|between 1 and|maximum (?:allowed |value )?(?:is|of))\W{0,3}(\d+)/i;
const exclusiveCeiling = /to (\d+) \(exclusive\)/;
const statedWindow = /(?:maximum context length is|max_model_len\D{0,24}|context limit: \d+ \+ \d+ >) ?(\d+)/i;
const statedInput = /\((\d+) (?:in the messages|in your prompt|of text input)|(\d+) input tokens|limit: (\d+) \+/i;
/** With less room than this for a reply, it is the conversation that has to shrink. */
const leastRoom = 4_096;
/** For what a server adds to a prompt, such as its tools, beyond the count that it states. */
const slack = 0.9;

/** Keeps the output cap within what one model takes, which its refusals teach. */
export class OutputCap {
  #ceiling = Infinity;
  /** What is left of the window after a conversation, by that conversation's last message. */
  readonly #room = new WeakMap<Message, number>();

  for({ maxOutputTokens, messages }: ModelRequest): number | undefined {
    if (maxOutputTokens === undefined) return undefined;
    return Math.min(maxOutputTokens, this.#ceiling, this.#room.get(messages.at(-1) as Message) ?? Infinity);
  }

  /** True if a lower cap than the one that was `sent` may pass. */
  learn(refusal: string, sent: number | undefined, { messages }: ModelRequest): boolean {
    if (sent === undefined) return false;
    // A server that counts the cap against its window would refuse the shortest conversation under too large a cap.
    const window = Number(statedWindow.exec(refusal)?.[1]);
    const ceiling = window ? Math.floor(window / 2) : ceilingIn(refusal);
    if (ceiling > 0 && ceiling < sent) {
      this.#ceiling = Math.min(this.#ceiling, ceiling);
      return true;
    }
    const input = Number(statedInput.exec(refusal)?.slice(1).find(Boolean));
    const room = Math.floor((window - input) * slack);
    if (!(room >= leastRoom && room < sent)) return false;
    this.#room.set(messages.at(-1) as Message, room);
    return true;
  }
}

function ceilingIn(refusal: string): number {
  if (!capName.test(refusal)) return Number.NaN;
  return Number(exclusiveCeiling.exec(refusal)?.[1]) - 1 || Number(statedCeiling.exec(refusal)?.[1]);
}
