import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3FunctionTool,
  LanguageModelV3Usage,
} from "@ai-sdk/provider";
import { limits } from "../../core/limits.ts";
import type { LanguageModelObject, Model, ModelReply, ModelRequest, ToolDescription } from "../../core/model.ts";
import { Faults } from "../faults.ts";
import { acceptedSchema, byIdentity } from "../history.ts";
import { wellFormedJson } from "../json.ts";
import { PendingCall } from "../pending-call.ts";
import { Collector } from "./collector.ts";
import { secretsOfObject, translate } from "./errors.ts";
import { promptFor } from "./prompt.ts";

/** How our `fetch` finds the call that it serves: the signal is all that a provider's package passes on. */
export const callsBySignal = new WeakMap<AbortSignal, PendingCall>();

interface Ending {
  finishReason: LanguageModelV3FinishReason;
  usage: LanguageModelV3Usage;
}

/** An AI SDK language model. For text and function tools, specification v4 only adds to v3, so one bridge serves both. */
export class BridgedModel implements Model {
  readonly name: string;
  readonly #model: LanguageModelV3;
  readonly #faults: Faults;
  readonly #usesOurFetch: boolean;
  readonly #isClaude: boolean;
  readonly #isOpenAI: boolean;
  readonly #convertTools = byIdentity((tools: readonly ToolDescription[]) =>
    tools.map((tool) => this.#convertTool(tool)),
  );

  /** `faults` is given for a built-in provider, whose server and `fetch` are ours. */
  constructor(name: string, object: LanguageModelObject, faults?: Faults) {
    this.name = name;
    this.#model = object as unknown as LanguageModelV3;
    this.#faults = faults ?? new Faults(name, () => secretsOfObject(object));
    this.#usesOurFetch = faults !== undefined;
    this.#isClaude = /anthropic|claude/i.test(`${object.provider} ${object.modelId}`);
    this.#isOpenAI = object.provider.endsWith(".responses");
  }

  async call(request: ModelRequest): Promise<ModelReply> {
    const controller = new AbortController();
    const options = this.#options(request, controller.signal);
    const call = new PendingCall(this.name, request);
    callsBySignal.set(controller.signal, call);
    call.cancel = () => controller.abort();
    // The call settles on an abort or a stall whether or not the model heeds its signal.
    (request.onDelta ? this.#stream(options, call, request.onDelta) : this.#generate(options)).then(
      (reply) => call.succeed(reply),
      (error: unknown) => call.settled || call.fail(translate(error, this.#faults, false)),
    );
    return call.reply;
  }

  async #generate(options: LanguageModelV3CallOptions): Promise<ModelReply> {
    const result = await this.#model.doGenerate(options);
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
    const reader = (await this.#model.doStream(options)).stream.getReader();
    const cancelReading = (): void => void reader.cancel().catch(() => {});
    const { cancel } = call;
    call.cancel = () => {
      cancel?.();
      cancelReading();
    };
    if (call.settled) cancelReading();

    const collector = new Collector(onDelta);
    let ending: Ending | undefined;
    while (true) {
      const { done, value: part } = await reader.read();
      if (done || call.settled) break;
      call.touch();
      if (part.type === "error") throw translate(part.error, this.#faults, true);
      if (part.type === "finish") ending = part;
      else collector.add(part);
      if (collector.size > limits.responseBytes) throw this.#faults.oversize();
    }
    // Some packages make up a finish, with no reason, for a stream that merely stops.
    if (!ending || (ending.finishReason.unified === "other" && !ending.finishReason.raw)) {
      throw this.#faults.broken("the stream ended before the model had finished");
    }
    return this.#reply(collector, ending);
  }

  #reply(collector: Collector, { finishReason, usage }: Ending): ModelReply {
    const reason: string = finishReason.unified;
    if (reason === "error" || reason === "interrupted") {
      throw this.#faults.broken(`the provider gave up (${finishReason.raw ?? reason})`);
    }
    return collector.reply(this.name, finishReason, usage);
  }

  #options(request: ModelRequest, abortSignal: AbortSignal): LanguageModelV3CallOptions {
    const options: LanguageModelV3CallOptions = { prompt: promptFor(this.name, request, this.#isClaude), abortSignal };
    if (request.tools.length > 0) {
      options.tools = [...this.#convertTools(request.tools)];
      options.toolChoice = { type: request.forbidTools ? "none" : "auto" };
    }
    if (request.maxOutputTokens !== undefined) options.maxOutputTokens = request.maxOutputTokens;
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
