// Calls that share a prefix pay to write it to the provider's cache once: one goes first, and the rest follow it.

import { hash } from "node:crypto";
import type { Message } from "../core/messages.ts";
import { filesIn } from "../core/messages.ts";
import type { ModelTraits } from "../core/model.ts";
import type { Prompt } from "./prompt.ts";
import type { Route } from "./route.ts";
import type { Run } from "./run.ts";
import { fileTokens, usualBytesPerToken, wordsOf } from "./size.ts";

const mostRemembered = 4096;

interface Piece {
  digest: string;
  tokens: number;
}

/** One call's part in its provider's cache. */
export class CacheUse {
  /** The same for all the calls of one account with these tools and this system prompt. */
  readonly key: string;
  readonly #run: Run;
  readonly #route: Route;
  readonly #prompt: Prompt;
  readonly #cache: NonNullable<ModelTraits["cache"]>;
  readonly #head: Piece;
  /** The prefixes that this call is the first to send. */
  #cold: string[] = [];
  #claimed: string[] = [];
  #released: Promise<void> | undefined;

  constructor(run: Run, route: Route, prompt: Prompt, cache: NonNullable<ModelTraits["cache"]>) {
    this.#run = run;
    this.#route = route;
    this.#prompt = prompt;
    this.#cache = cache;
    this.#head = pieceOf(prompt, () => JSON.stringify([run.state.spec.account, prompt.tools]) + (prompt.system ?? ""));
    this.key = this.#head.digest;
  }

  /** Waits while another call writes a prefix of this one. Only a run's first call has any to share. */
  async waitForWriter(): Promise<void> {
    if (this.#run.state.replies > 0) return;
    this.#cold = this.#coldPrefixes();
    if (this.#cold.length === 0) return;
    const tenant = this.#tenant;
    const ids = this.#cold.map((prefix) => digestOf(tenant + prefix));
    this.#claimed = await this.#run.traffic.claim(tenant, ids);
  }

  /** Whether other calls may be waiting for its response to begin. */
  get leads(): boolean {
    return this.#claimed.length > 0;
  }

  /** The response has begun, so the cache holds the prompt. Its time there runs from when it was sent. */
  written(sentAt: number): void {
    const { warmUntil } = this.#route;
    const until = sentAt + this.#cache.ttlMs;
    const { messages } = this.#prompt;
    const prefixes = [...this.#cold, this.#prefixOf(messages, messages.length)];
    if (this.#head.tokens >= this.#cache.minTokens) prefixes.push(this.key);
    for (const prefix of prefixes) warmUntil.set(prefix, until);
    if (warmUntil.size > mostRemembered) forgetOlderHalf(warmUntil);
    void this.#release(until);
  }

  /** If nothing was written, the next call goes first. */
  end(): Promise<void> | undefined {
    return this.#release(0);
  }

  #release(warmUntil: number): Promise<void> | undefined {
    if (!this.leads) return undefined;
    // A claim that cannot be released soon lapses.
    this.#released ??= this.#run.traffic.release(this.#tenant, this.#claimed, warmUntil).catch(() => {});
    return this.#released;
  }

  /** Only calls of one tenant, to one model with one key, wait for each other. An object's source stands for its key. */
  get #tenant(): string {
    const { name, keyId } = this.#route.model;
    const { account, rootSession, models } = this.#run.state.spec;
    const key = keyId ?? models.find((model) => model.name === name)?.source;
    return digestOf(JSON.stringify([account, account === undefined && rootSession, name, key]));
  }

  /** The prefixes that other calls may share, and that add enough to what the cache holds to be worth a wait. */
  #coldPrefixes(): string[] {
    const { minTokens } = this.#cache;
    const isWarm = (prefix: string): boolean => (this.#route.warmUntil.get(prefix) ?? 0) > this.#run.clock.now();
    const isHeadLong = this.#head.tokens >= minTokens;
    const cold = isHeadLong && !isWarm(this.key) ? [this.key] : [];

    const shared = sharedPartOf(this.#prompt.messages);
    let tokens = 0;
    let length = shared.length;
    for (; length > 0 && tokens < minTokens && !isWarm(this.#prefixOf(shared, length)); length--) {
      const message = shared[length - 1] as Message;
      tokens += pieceOfMessage(message).tokens + fileTokens(filesIn([message]), this.#route.model);
    }
    if (length === 0 && !isHeadLong) tokens += this.#head.tokens;
    const whole = this.#prefixOf(shared, shared.length);
    return tokens >= minTokens && !isWarm(whole) ? [...cold, whole] : cold;
  }

  /** Its ends and its length tell a prefix well enough, since a mistake costs only a wait or a write. */
  #prefixOf(messages: readonly Message[], length: number): string {
    const ends = [messages[0], messages[length - 1]].map((message) => message && pieceOfMessage(message).digest);
    return `${this.key}:${length}:${ends.join(":")}`;
  }
}

/** All but the last part of the last message: a forked history, and the task that comes before an item. */
function sharedPartOf(messages: readonly Message[]): Message[] {
  const last = messages.at(-1);
  const history = messages.slice(0, -1);
  if (last?.role !== "user" || last.content.length < 2) return history;
  return [...history, { role: "user", content: last.content.slice(0, 1) }];
}

function forgetOlderHalf(warmUntil: Map<string, number>): void {
  const oldestFirst = [...warmUntil].sort(([, one], [, other]) => one - other);
  for (const [prefix] of oldestFirst.slice(0, mostRemembered / 2)) warmUntil.delete(prefix);
}

const pieces = new WeakMap<object, Piece>();

function pieceOf(owner: object, textOf: () => string): Piece {
  let piece = pieces.get(owner);
  if (!piece) {
    const text = textOf();
    piece = { digest: digestOf(text), tokens: Buffer.byteLength(text) / usualBytesPerToken };
    pieces.set(owner, piece);
  }
  return piece;
}

function pieceOfMessage(message: Message): Piece {
  return pieceOf(message, () => [wordsOf(message), ...filesIn([message]).map(({ id }) => id)].join(" "));
}

function digestOf(text: string): string {
  return hash("sha256", text, "base64url").slice(0, 22);
}
