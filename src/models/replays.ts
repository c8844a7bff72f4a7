import { byIdentity } from "../core/by-identity.ts";
import { type AssistantMessage, type Message, userMessage } from "../core/messages.ts";

/** Reasoning and signatures mean something only to the model that made them, over the wire that it made them on. */
export interface Replay {
  wire: "chat" | "bridge";
  model: string;
  /** Thinking that the model wrote as text before its answer, tags and all. */
  preamble?: string;
  /** The reply was made without the replays before it, so they must stay out for its own signature to hold. */
  startsAfresh?: true;
}

const badSignature =
  /invalid \W*signature\W* in \W*thinking|bound to a different conversation|thinking\W* blocks .{0,60}cannot be modified|corrupted thought signature|thought signature is not valid|encrypted content .{0,120}could not be (verified|decrypted)/i;

const withoutReplay = byIdentity((message: AssistantMessage): AssistantMessage => ({ ...message, replay: undefined }));
/** Only the model that paused a turn can take it up from its own last message. Any other needs to be asked. */
const goOn = userMessage("Go on.");

export function addToReplay(message: AssistantMessage, wire: Replay["wire"], model: string, more: Partial<Replay>) {
  message.replay = { wire, model, ...replayOf(message), ...more };
}

function replayOf(message: Message | undefined): Replay | undefined {
  return message?.role === "assistant" ? (message.replay as Replay | undefined) : undefined;
}

/**
 * Decides which replays go back to one model. A signature can go bad: Claude's covers the tools, the system prompt and
 * the conversation before it, and others lapse with the key. That conversation then goes on without them.
 */
export class Replays {
  readonly #model: string;
  /** Each of these is left out, with all that come before it. */
  readonly #withdrawn = new WeakSet<Replay>();

  constructor(model: string) {
    this.#model = model;
  }

  /** The messages with only the replays that may go back. `cut` says that a withdrawal has just left some out. */
  prepare(given: readonly Message[], wire: Replay["wire"]): { messages: readonly Message[]; cut: boolean } {
    let messages: Message[] | undefined;
    let isValid = true;
    let cut = false;
    for (let index = given.length - 1; index >= 0; index--) {
      const replay = replayOf(given[index]);
      if (!replay) continue;
      const isOwn = replay.wire === wire && replay.model === this.#model;
      if (isOwn && isValid && this.#withdrawn.has(replay)) [isValid, cut] = [false, true];
      if (isOwn && isValid) isValid = !replay.startsAfresh;
      else {
        messages ??= [...given];
        messages[index] = withoutReplay(given[index] as AssistantMessage);
      }
    }
    const sent = messages ?? given;
    const last = sent.at(-1);
    const needsAsking = last?.role === "assistant" && (wire === "chat" || !last.replay);
    return { messages: needsAsking ? [...sent, goOn] : sent, cut };
  }

  /** If the provider's words blame a signature, withdraws all the replays that were `sent`. True if there were any. */
  withdrawIfBlamed(refusal: string, sent: readonly Message[]): boolean {
    const latest = badSignature.test(refusal) && replayOf(sent.findLast(replayOf));
    if (latest) this.#withdrawn.add(latest);
    return Boolean(latest);
  }
}
