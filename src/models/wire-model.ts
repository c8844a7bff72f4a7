import { type AssistantMessage, filesIn } from "../core/messages.ts";
import { ModelError, type ModelReply, type ModelRequest } from "../core/model.ts";
import { FileRefusals } from "./file-refusals.ts";
import { presentFiles } from "./files.ts";
import { OutputCap } from "./output-cap.ts";
import { reasoningIn } from "./reasoning-text.ts";
import { addToReplay, Replays } from "./replays.ts";
import { answerStart, lacksOpeningTag, ThinkingFilter } from "./thinking.ts";
import { writesCallAsText } from "./unmade-call.ts";
import type { SentMessage, Wire, WireRequest } from "./wire.ts";

const needsResponses =
  /(\buse|only supported (in|by|on|with)|requires?|only (works|available) (in|with|on)) (the )?\W?(\/?v1\/responses|\/responses|responses (api|endpoint))/i;

/** What every call goes through, whichever wire carries it. It learns from what its provider refuses. */
export class WireModel {
  readonly #name: string;
  readonly #openResponses: (() => Promise<Wire>) | undefined;
  readonly #replays: Replays;
  readonly #fileRefusals = new FileRefusals();
  readonly #outputCap = new OutputCap();
  #wire: Wire;
  /** Whether to expect thinking with no opening tag. The name suggests it at first, and then the last reply does. */
  #startsInThought: boolean;

  /** `openResponses` gives the wire to move to, should a chat-completions server send us to its Responses API. */
  constructor(name: string, wire: Wire, openResponses?: () => Promise<Wire>) {
    this.#name = name;
    this.#wire = wire;
    this.#openResponses = openResponses;
    this.#startsInThought = /\b(r1|qwq|thinking)\b/i.test(name);
    this.#replays = new Replays(name);
  }

  async call(request: ModelRequest): Promise<ModelReply> {
    const wire = this.#wire;
    const history = this.#replays.prepare(request.messages, wire.kind);
    const shown =
      filesIn(history.messages).length > 0
        ? await presentFiles(history.messages, request, wire.files, this.#fileRefusals)
        : undefined;
    const messages = shown?.messages ?? (history.messages as readonly SentMessage[]);
    const maxOutputTokens = this.#outputCap.for(request);
    const filter = request.onDelta && new ThinkingFilter(request.onDelta, this.#startsInThought);

    const isUnchanged = messages === request.messages && maxOutputTokens === request.maxOutputTokens && !filter;
    const sent = isUnchanged
      ? (request as WireRequest)
      : { ...request, messages, maxOutputTokens, onDelta: filter?.add };

    let reply: ModelReply;
    try {
      reply = await wire.call(sent);
    } catch (error) {
      if (!(error instanceof ModelError) || !error.refusal) throw error;
      const { refusal } = error;
      const adapted =
        this.#outputCap.learn(refusal, maxOutputTokens, request) ||
        this.#replays.withdrawIfBlamed(refusal, history.messages) ||
        (shown && this.#fileRefusals.learn(refusal, error.fault, shown.files, request.messages)) ||
        (await this.#moveToResponses(refusal, wire));
      throw adapted ? new ModelError("adapted", error.message) : error;
    }

    const { message } = reply;
    if (history.cut) addToReplay(message, wire.kind, this.#name, { startsAfresh: true });
    this.#setThinkingApart(message, wire);
    if (reply.finishReason === "stop" && writesCallAsText(message, request)) reply.finishReason = "unmade-call";
    filter?.finish(reasoningIn(message), message.text);
    return reply;
  }

  #setThinkingApart(message: AssistantMessage, wire: Wire): void {
    const preamble = message.text.slice(0, answerStart(message.text));
    this.#startsInThought = lacksOpeningTag(preamble);
    if (!preamble) return;
    message.text = message.text.slice(preamble.length);
    addToReplay(message, wire.kind, this.#name, { preamble });
  }

  async #moveToResponses(refusal: string, sentOn: Wire): Promise<boolean> {
    if (sentOn.kind !== "chat" || !this.#openResponses || !needsResponses.test(refusal)) return false;
    if (this.#wire === sentOn) this.#wire = await this.#openResponses();
    return true;
  }
}
