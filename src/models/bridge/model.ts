import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import { limits } from "../../core/limits.ts";
import type { LanguageModelObject, ModelReply, ModelRequest, ToolDescription } from "../../core/model.ts";
import { ModelError } from "../../core/model.ts";
import { Faults } from "../faults.ts";
import { byIdentity } from "../history.ts";
import { wellFormedJson } from "../json.ts";
import { PendingCall } from "../pending-call.ts";
import { Replays } from "../replays.ts";
import { acceptedSchema } from "../tool-schema.ts";
import type { Wire } from "../wire.ts";
import { type BridgeReplay, Collector, type Ending } from "./collector.ts";
import { secretsOfObject, translate } from "./errors.ts";
import { promptFor } from "./prompt.ts";

/** How our `fetch` finds the call that it serves: the signal is all that a provider's package passes on. */
export const callsBySignal = new WeakMap<AbortSignal, PendingCall>();

/** An AI SDK language model. For text and function tools, specification v4 only adds to v3, so one bridge serves both. */
export class BridgedModel implements Wire {
  readonly name: string;
  readonly #model: LanguageModelV3;
  readonly #faults: Faults;
  readonly #replays: Replays<BridgeReplay>;
  readonly #usesOurFetch: boolean;
  readonly #isClaude: boolean;
  readonly #isOpenAI: boolean;
  readonly #convertTools = byIdentity((tools: readonly ToolDescription[]) =>
    tools.map((tool) => this.#convertTool(tool)),
  );

  /** What middleware has given Claude to think with, which its package adds on top of the output cap. */
  #thinkingBudget = 0;

  /** `faults` is given for a built-in provider, whose server and `fetch` are ours. */
  constructor(name: string, object: LanguageModelObject, faults?: Faults) {
    this.name = name;
    this.#model = object as unknown as LanguageModelV3;
    this.#faults = faults ?? new Faults(name, () => secretsOfObject(object));
    this.#replays = new Replays("bridge", name);
    this.#usesOurFetch = faults !== undefined;
    this.#isClaude = /anthropic|claude/i.test(`${object.provider} ${object.modelId}`);
    this.#isOpenAI = object.provider.endsWith(".responses");
  }

  async call(request: ModelRequest): Promise<ModelReply> {
    const controller = new AbortController();
    const options = this.#options(request, controller.signal);
    const call = new PendingCall(this.name, request);
    const { version } = this.#replays;
    callsBySignal.set(controller.signal, call);
    call.onCancel(() => controller.abort());
    // The call settles on an abort or a stall whether or not the model heeds its signal.
    (request.onDelta ? this.#stream(options, call, request.onDelta) : this.#generate(options)).then(
      (reply) => call.succeed(reply),
      (error: unknown) => call.settled || call.fail(translate(error, this.#faults, false)),
    );
    try {
      return await call.reply;
    } catch (error) {
      if (!(error instanceof ModelError && this.#replays.withdrawIfBlamed(error.message, request.messages, version)))
        throw error;
      throw new ModelError("adapted", error.message);
    }
  }

  async #generate(options: LanguageModelV3CallOptions): Promise<ModelReply> {
    const result = await this.#model.doGenerate(options);
    this.#noteThinkingBudget(result.request?.body);
    const collector = new Collector(undefined);
    for (const part of result.content) collector.add(part);
    if (collector.size > limits.responseBytes) throw this.#faults.oversize();
    return this.#reply(collector, result);
  }

  async #stream(
    options: LanguageModelV3CallOptions,
    call: PendingCall,
    onDelta: ModelRequest["onDelta"],
  ): Promise<ModelReply> {
    const result = await this.#model.doStream(options);
    this.#noteThinkingBudget(result.request?.body);
    const reader = result.stream.getReader();
    const cancelReading = (): void => void reader.cancel().catch(() => {});
    call.onCancel(cancelReading);
    if (call.settled) cancelReading();

    const collector = new Collector(onDelta);
    let ending: Ending | undefined;
    call.salvageWith(() => (ending && !failureIn(ending) ? collector.reply(this.name, ending) : undefined));
    while (true) {
      const { done, value: part } = await reader.read();
      if (done || call.settled) break;
      call.touch();
      if (part.type === "error") throw translate(part.error, this.#faults, true);
      if (part.type === "finish") ending = part;
      else collector.add(part);
      if (collector.size > limits.responseBytes) throw this.#faults.oversize();
    }
    if (!ending || (ending.finishReason.unified === "other" && !ending.finishReason.raw)) {
      // Some packages make up a finish, with no reason, for a stream that merely stops.
      throw this.#faults.broken("the stream ended before the model had finished");
    }
    return this.#reply(collector, ending);
  }

  #reply(collector: Collector, ending: Ending): ModelReply {
    const failure = failureIn(ending);
    if (failure) throw this.#faults.broken(`the provider gave up (${failure})`);
    return collector.reply(this.name, ending);
  }

  #noteThinkingBudget(sent: unknown): void {
    this.#thinkingBudget =
      (sent as { thinking?: { budget_tokens?: number } } | undefined)?.thinking?.budget_tokens ?? this.#thinkingBudget;
  }

  #options(request: ModelRequest, abortSignal: AbortSignal): LanguageModelV3CallOptions {
    const options: LanguageModelV3CallOptions = {
      prompt: promptFor(this.#replays, request, this.#isClaude),
      abortSignal,
    };
    if (request.tools.length > 0) {
      options.tools = [...this.#convertTools(request.tools)];
      options.toolChoice = { type: request.forbidTools ? "none" : "auto" };
    }
    const cap = request.maxOutputTokens;
    if (cap !== undefined) {
      const canThink = cap > this.#thinkingBudget;
      options.maxOutputTokens = canThink ? cap - this.#thinkingBudget : cap;
      if (!canThink) options.providerOptions = { anthropic: { thinking: { type: "disabled" } } };
    }
    if (request.temperature !== undefined) options.temperature = request.temperature;
    // Under another's `fetch`, raw chunks are the only way to hear a provider's pings.
    if (request.onDelta && !this.#usesOurFetch) options.includeRawChunks = true;
    // Reasoning then comes back encrypted, so a stored conversation needs nothing that OpenAI keeps or forgets.
    if (this.#isOpenAI && this.#usesOurFetch) options.providerOptions = { openai: { store: false } };
    return options;
  }

  #convertTool({ name, description, parameters }: ToolDescription): LanguageModelV3FunctionTool {
    const tool = { type: "function", name, description, inputSchema: acceptedSchema(parameters) };
    // Left unsaid, the Responses API is strict, and makes every optional field required.
    return JSON.parse(wellFormedJson(this.#isOpenAI ? { ...tool, strict: false } : tool));
  }
}

function failureIn({ finishReason }: Ending): string | undefined {
  const reason: string = finishReason.unified;
  return reason === "error" || reason === "interrupted" ? (finishReason.raw ?? reason) : undefined;
}
