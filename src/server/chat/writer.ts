import { type Call, type ReplyPart, standingText, type Words } from "../replies/parts.ts";
import type { Reply } from "../replies/reply.ts";
import { descriptorOf, metadataOf, type UiPart, uiPartOf } from "./ui-parts.ts";

/** The protocol cannot take words back, so those that do not stand are marked. */
const discarded = { legate: { discarded: true } };

const finishReasons: Record<string, string> = {
  completed: "stop",
  length: "length",
  "content-filter": "content-filter",
};

/** Gives the chunks of the AI SDK's UI message stream that bring a client's copy of a message up to its reply. */
export class MessageWriter {
  readonly reply: Reply;
  /** What the client has of each part: the text of words, and the state of a call. */
  readonly #sent = new Map<ReplyPart, string>();
  /** The ids of the words that the client is still taking deltas for. */
  readonly #open = new Map<Words, string>();
  #chunks: UiPart[];
  #step: number | undefined;
  #ids = 0;

  /** `held` are the parts that the client will go on from. */
  constructor(reply: Reply, held: readonly UiPart[] = []) {
    this.reply = reply;
    this.#chunks = [{ type: "start", messageId: reply.id }];
    reply.changed.clear();
    for (const part of reply.parts) reply.changed.add(part);
    if (held.length > 0) this.#assume(held);
  }

  take(): UiPart[] {
    for (const part of this.reply.changed) {
      if (part.kind === "call") this.#writeCall(part);
      else if ("text" in part) this.#writeWords(part);
      else if (part.kind === "worker" || !this.#sent.has(part)) this.#begin(part, uiPartOf(part));
    }
    this.reply.changed.clear();
    return this.#chunks.splice(0);
  }

  finish(): UiPart[] {
    const { reply } = this;
    reply.showRequests();
    const stopReason = reply.outcome?.stopReason;
    const finishReason = stopReason ? (finishReasons[stopReason] ?? "other") : "tool-calls";
    const chunks = this.take();
    for (const part of this.#open.keys()) this.#close(part);
    if (this.#step !== undefined) this.#chunks.push({ type: "finish-step" });
    return [...chunks, ...this.#chunks.splice(0), { type: "finish", finishReason, messageMetadata: metadataOf(reply) }];
  }

  #begin(part: ReplyPart, chunk: UiPart): void {
    if ((part.step ?? this.#step) !== this.#step) {
      // The end of a step would also end the words that are open.
      if (this.#step !== undefined && this.#open.size === 0) this.#chunks.push({ type: "finish-step" });
      this.#chunks.push({ type: "start-step" });
      this.#step = part.step;
    }
    this.#sent.set(part, this.#sent.get(part) ?? "");
    this.#chunks.push(chunk);
  }

  #writeWords(part: Words): void {
    const { kind, isDone } = part;
    const text = standingText(part);
    let sent = this.#sent.get(part) ?? "";
    if (!text.startsWith(sent)) {
      // A second try that begins as the first did just carries it on.
      if (!isDone && sent.startsWith(text)) return;
      this.#close(part, discarded);
      sent = "";
    }
    if (text !== sent) {
      if (!this.#open.has(part)) {
        this.#begin(part, { type: `${kind}-start`, id: String(++this.#ids) });
        this.#open.set(part, String(this.#ids));
      }
      this.#chunks.push({ type: `${kind}-delta`, id: this.#open.get(part), delta: text.slice(sent.length) });
    }
    this.#sent.set(part, text);
    if (isDone) this.#close(part);
  }

  #close(part: Words, providerMetadata?: object): void {
    const id = this.#open.get(part);
    if (this.#open.delete(part)) this.#chunks.push({ type: `${part.kind}-end`, id, providerMetadata });
  }

  #writeCall(call: Call): void {
    const { state, toolCallId, input, providerExecuted, output, errorText } = uiPartOf(call);
    const sent = this.#sent.get(call);
    if (sent === state) return;
    const inputChunk = { type: "tool-input-available", toolCallId, toolName: call.name, input, providerExecuted };
    // A hook may have changed the input, and a person must see what they approve.
    const isAskedHere = state === "approval-requested" && call.step === this.#step;
    if (sent === undefined || isAskedHere) this.#begin(call, inputChunk);
    if (state === "approval-requested")
      this.#chunks.push({
        type: "tool-approval-request",
        toolCallId,
        approvalId: call.request?.id,
        approvalDescriptor: descriptorOf(call),
      });
    else if (call.ending) this.#chunks.push({ type: `tool-${state}`, toolCallId, providerExecuted, output, errorText });
    this.#sent.set(call, state as string);
  }

  #assume(held: readonly UiPart[]): void {
    const setAside = new Set<unknown>(
      [...this.reply.parts].flatMap((part) => (part.kind === "text" && part.isSetAside ? part.text : [])),
    );
    const kept = held.filter((part) => !Object(part.providerMetadata).legate?.discarded && !setAside.has(part.text));
    const words = { text: new HeldWords(kept, "text"), reasoning: new HeldWords(kept, "reasoning") };
    const keyOf = (part: UiPart): unknown => part.toolCallId ?? part.sourceId ?? part.url;
    const byKey = new Map(kept.map((part) => [keyOf(part), part]));
    for (const part of this.reply.parts) {
      if ("text" in part) this.#sent.set(part, words[part.kind].take(part));
      else if (part.kind !== "worker" && part.kind !== "steering") {
        const own = byKey.get(keyOf(uiPartOf(part)));
        // An answer that the client has filled in is confirmed, so that it is not sent again.
        if (own) this.#sent.set(part, own.providerExecuted ? String(own.state) : "");
      }
      if (part.kind === "call" && this.#sent.has(part)) this.#step = part.step;
    }
  }
}

/** The words of one kind that a client holds. A lost connection splits a part, and may leave an earlier try's words. */
class HeldWords {
  #rest: string;
  readonly #latest: string;

  constructor(held: readonly UiPart[], kind: Words["kind"]) {
    const pieces = held.filter(({ type }) => type === kind).map(({ text }) => String(text));
    this.#rest = pieces.join("");
    this.#latest = pieces.at(-1) ?? "";
  }

  /** What it has of the next part. That is more than the part itself while a second try is catching up. */
  take(part: Words): string {
    const [text, rest] = [standingText(part), this.#rest];
    const at = part.isDone ? rest.indexOf(text) : -1;
    this.#rest = at === -1 ? "" : rest.slice(at + text.length);
    if (at !== -1) return text;
    return [rest, this.#latest].find((own) => text.startsWith(own) || own.startsWith(text)) ?? "";
  }
}
