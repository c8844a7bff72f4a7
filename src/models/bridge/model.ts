import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { byIdentity } from "../../core/by-identity.ts";
import { limits } from "../../core/limits.ts";
import { type LanguageModelObject, ModelError, type ModelReply, type ToolDescription } from "../../core/model.ts";
import { Faults } from "../faults.ts";
import { PendingCall } from "../pending-call.ts";
import type { FileSupport, Wire, WireRequest } from "../wire.ts";
import { markingFor } from "./cache.ts";
import { Collector, type Finish } from "./collector.ts";
import { secretsOfObject, translate } from "./errors.ts";
import { type Exchange, exchanges } from "./fetch.ts";
import { fileSupportOf, type Package, packageOf } from "./package.ts";
import { promptFor } from "./prompt.ts";
import { flagRoundedCalls } from "./rounded-calls.ts";
import { settingsFor } from "./settings.ts";
import { convertTools, toolChoiceOf } from "./tools.ts";

/** The most output that each API gives well in one piece. Anthropic's own client refuses to ask for more. */
const mostUnstreamed: Partial<Record<Package["api"], number>> = { messages: 21_333, gemini: 32_768 };

const aboutCacheHints = /prompt_cache|cachePoint|prompt caching/i;

/** An AI SDK language model. Specification v4 differs from v3 only in files and reasoning, so one bridge serves both. */
export class BridgeWire implements Wire {
  readonly kind = "bridge";
  readonly files: FileSupport;
  readonly #name: string;
  readonly #model: LanguageModelV3;
  readonly #package: Package;
  readonly #faults: Faults;
  /** Whether the object, its `fetch` and its server are ours, as against the user's. */
  readonly #isOurs: boolean;
  readonly #convertTools = byIdentity((tools: readonly ToolDescription[]) => convertTools(tools, this.#package));
  /** What middleware has given Claude to think with, which its package adds on top of the output cap. */
  #addedThinking = 0;
  #takesCacheHints = true;

  /** `faults` is given for a named model. */
  constructor(name: string, object: LanguageModelObject, faults?: Faults) {
    this.#name = name;
    this.#model = object as unknown as LanguageModelV3;
    this.#package = packageOf(object);
    this.files = fileSupportOf(this.#package);
    this.#faults = faults ?? new Faults(name, () => secretsOfObject(object));
    this.#isOurs = faults !== undefined;
  }

  async call(request: WireRequest): Promise<ModelReply> {
    const controller = new AbortController();
    const streamed = this.#streams(request);
    const sentHints = this.#takesCacheHints;
    const options = this.#options(request, streamed, controller.signal);
    const call = new PendingCall(this.#name, request);
    const exchange: Exchange = { call, streamed };
    if (this.#isOurs) exchanges.set(controller.signal, exchange);
    call.onCancel(() => controller.abort());
    // The call settles on an abort or a stall whether or not the model heeds its signal.
    this.#ask(options, exchange, request).then(
      (reply) => call.succeed(reply),
      (error: unknown) => call.settled || call.fail(translate(error, this.#faults, false)),
    );
    try {
      return await call.reply;
    } catch (error) {
      if (!sentHints || !(error instanceof ModelError) || !aboutCacheHints.test(error.refusal ?? "")) throw error;
      this.#takesCacheHints = false;
      throw new ModelError("adapted", error.message);
    }
  }

  /** Middleware may cover only one of an object's methods, so the user alone chooses between those. */
  #streams({ stream = false, onResponseStart, maxOutputTokens }: WireRequest): boolean {
    if (stream || !this.#isOurs) return stream;
    const { api } = this.#package;
    // With no cap, Anthropic's package asks for all that the model can write.
    const cap = maxOutputTokens ?? (api === "messages" ? Infinity : 0);
    return onResponseStart !== undefined || cap > (mostUnstreamed[api] ?? Infinity);
  }

  async #ask(options: LanguageModelV3CallOptions, exchange: Exchange, request: WireRequest): Promise<ModelReply> {
    if (!exchange.streamed) return this.#generate(options);
    try {
      return await this.#stream(options, exchange.call, request.onDelta);
    } catch (error) {
      if (exchange.wholeBody === undefined) throw error;
      return this.#generate(options);
    }
  }

  async #generate(options: LanguageModelV3CallOptions): Promise<ModelReply> {
    const result = await this.#model.doGenerate(options);
    this.#noteThinking(options, result.request?.body);
    const collector = new Collector(undefined);
    for (const part of result.content) collector.add(part);
    if (collector.size > limits.responseBytes) throw this.#faults.oversize();
    // OpenAI's package takes a response that failed or was cancelled for a whole one.
    const raw = result.finishReason.raw ?? (result.response?.body as { status?: string } | undefined)?.status;
    return this.#reply(collector, { ...result, finishReason: { ...result.finishReason, raw } }, false);
  }

  async #stream(
    options: LanguageModelV3CallOptions,
    call: PendingCall,
    onDelta: WireRequest["onDelta"],
  ): Promise<ModelReply> {
    const result = await this.#model.doStream(options);
    this.#noteThinking(options, result.request?.body);
    const reader = result.stream.getReader();
    const cancelReading = (): void => void reader.cancel().catch(() => {});
    call.onCancel(cancelReading);
    if (call.settled) cancelReading();

    const collector = new Collector(onDelta);
    let finish: Finish | undefined;
    call.salvageWith(() => finish && collector.reply(this.#name, finish));
    while (true) {
      const { done, value: part } = await reader.read();
      if (done || call.settled) break;
      call.touch();
      if (part.type === "error") throw translate(part.error, this.#faults, true);
      if (part.type !== "stream-start" && part.type !== "raw") call.begin();
      if (part.type === "finish") finish = part;
      else collector.add(part);
      if (collector.size > limits.responseBytes) throw this.#faults.oversize();
    }
    return this.#reply(collector, finish, true);
  }

  #reply(collector: Collector, finish: Finish | undefined, streamed: boolean): ModelReply {
    const reply = finish && collector.reply(this.#name, finish);
    if (!reply) throw this.#faults.gaveUp(finish?.finishReason.raw);
    if (!this.#isOurs) flagRoundedCalls(reply.message.toolCalls, this.#package, streamed);
    return reply;
  }

  #noteThinking(options: LanguageModelV3CallOptions, sent: unknown): void {
    if (options.providerOptions?.anthropic?.thinking) return;
    const budget = (sent as { thinking?: { budget_tokens?: number } } | undefined)?.thinking?.budget_tokens;
    this.#addedThinking = budget ?? this.#addedThinking;
  }

  #options(request: WireRequest, streamed: boolean, abortSignal: AbortSignal): LanguageModelV3CallOptions {
    const about = this.#package;
    const defaults: Record<string, unknown> = {};
    if (about.api === "responses") {
      // Reasoning then comes back encrypted, so a stored conversation needs nothing that OpenAI keeps or forgets.
      if (this.#isOurs) defaults.store = false;
      if (request.cacheKey && this.#takesCacheHints) defaults.promptCacheKey = request.cacheKey;
    }
    const provider = this.#name.slice(0, this.#name.indexOf("/"));
    const marking = this.#takesCacheHints ? markingFor(about, provider, request) : undefined;
    const options: LanguageModelV3CallOptions = {
      ...settingsFor(request, about, { provider, defaults, streamed, addedThinking: this.#addedThinking }),
      prompt: promptFor(request, about, marking),
      abortSignal,
    };
    const tools = this.#convertTools(request.tools);
    if (tools.length > 0) {
      options.tools = [...tools];
      options.toolChoice = toolChoiceOf(request);
      // Tools come first in Claude's cache, and with no system prompt they are all that workers share.
      const last = tools.at(-1);
      if (about.api === "messages" && marking && !request.system?.trim() && last?.type === "function") {
        options.tools[tools.length - 1] = { ...last, providerOptions: marking.marker };
      }
    }
    // Under another's `fetch`, raw chunks are the only way to hear a provider's pings.
    if (streamed && !this.#isOurs) options.includeRawChunks = true;
    return options;
  }
}
