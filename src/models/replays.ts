import type { AssistantMessage, Message } from "../core/messages.ts";

/** Reasoning and signatures mean something only to the model that made them, over the wire that it made them on. */
export interface Replay {
  wire: "chat" | "bridge";
  model: string;
}

const badSignature =
  /invalid \W*signature\W* in \W*thinking|thinking\W* blocks .{0,60}cannot be modified|corrupted thought signature|thought signature is not valid|encrypted content .{0,120}could not be (verified|decrypted)/i;

/**
 * Decides which replays go back to one model. A signature can go bad: Claude's covers the conversation before it, which
 * fitting may since have shortened, and others lapse with the key. That conversation then goes on without them.
 */
export class Replays<Kept extends Replay> {
  /** Rises with each withdrawal. A call notes it when it is sent. */
  version = 0;
  readonly #wire: Kept["wire"];
  readonly #model: string;
  readonly #withdrawnAt = new WeakMap<Replay, number>();

  constructor(wire: Kept["wire"], model: string) {
    this.#wire = wire;
    this.#model = model;
  }

  of(message: AssistantMessage, version = this.version): Kept | undefined {
    const replay = message.replay as Kept | undefined;
    if (replay?.wire !== this.#wire || replay.model !== this.#model) return undefined;
    return (this.#withdrawnAt.get(replay) ?? Infinity) > version ? replay : undefined;
  }

  /** If the provider's words blame a signature, withdraws all that the call sent. True if there were any. */
  withdrawIfBlamed(words: string, messages: readonly Message[], sentAt: number): boolean {
    if (!badSignature.test(words)) return false;
    const sent = messages.flatMap((message) => (message.role === "assistant" && this.of(message, sentAt)) || []);
    this.version++;
    for (const replay of sent) if (!this.#withdrawnAt.has(replay)) this.#withdrawnAt.set(replay, this.version);
    return sent.length > 0;
  }
}
