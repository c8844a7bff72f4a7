import { setTimeout as sleep } from "node:timers/promises";
import {
  APICallError,
  type LanguageModelV3,
  type LanguageModelV3CallOptions,
  type LanguageModelV3GenerateResult,
  type LanguageModelV3StreamPart,
  type LanguageModelV3StreamResult,
} from "@ai-sdk/provider";
import { generateResult, streamParts } from "./model-reply.ts";
import { readCallOptions } from "./model-request.ts";
import { type EndRequest, type Failure, failureBody, failureHeaders, type PlayedReply, Player } from "./player.ts";
import type { Script, ScriptOptions, ScriptRecord } from "./script.ts";

/** The options of `scriptedModel`. */
export interface ScriptedModelOptions extends ScriptOptions {
  /** Default `model`, which makes the model's name `scripted/model`. */
  modelId?: string;
}

/** An AI SDK language model that follows a script, with its record of requests. */
export type ScriptedModel = LanguageModelV3 & ScriptRecord;

/**
 * An AI SDK language model that answers from `script`, in this process.
 *
 * @example
 * const host = new Legate({ model: scriptedModel(["Hello."]), store: ":memory:" });
 */
export function scriptedModel(script?: Script, options: ScriptedModelOptions = {}): ScriptedModel {
  const { modelId = "model" } = options;
  const player = new Player(script, options);
  return {
    ...player.record,
    specificationVersion: "v3",
    provider: "scripted",
    modelId,
    supportedUrls: {},
    doGenerate: async (call) => new ModelCall(player, modelId, call).generate(),
    doStream: async (call) => new ModelCall(player, modelId, call).stream(),
  };
}

type Started = Exclude<PlayedReply, { error: Failure }>;

class ModelCall {
  readonly #player: Player;
  readonly #modelId: string;
  readonly #options: LanguageModelV3CallOptions;
  readonly #endRequest: EndRequest;
  readonly #gone = new AbortController();
  /** Rejects when the caller goes away, which ends any wait, even on a script that never answers. */
  readonly #left: Promise<never>;

  constructor(player: Player, modelId: string, options: LanguageModelV3CallOptions) {
    options.abortSignal?.throwIfAborted();
    this.#player = player;
    this.#modelId = modelId;
    this.#options = options;
    this.#endRequest = player.begin();
    const { signal } = this.#gone;
    this.#left = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    options.abortSignal?.addEventListener("abort", this.#leave);
  }

  async generate(): Promise<LanguageModelV3GenerateResult> {
    const outcome = await this.#start(false);
    if ("answer" in outcome) {
      this.#end(outcome.answer);
      return generateResult(outcome.answer);
    }
    if (outcome.fault === "stall") await this.#left;
    this.#end("failed");
    throw brokenReply(outcome.fault);
  }

  async stream(): Promise<LanguageModelV3StreamResult> {
    const parts = this.#parts(await this.#start(true));
    const stream = new ReadableStream<LanguageModelV3StreamPart>({
      pull: async (controller) => {
        const { done, value } = await parts.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: this.#leave,
    });
    return { stream };
  }

  async #start(stream: boolean): Promise<Started> {
    const request = readCallOptions(this.#options, this.#modelId, stream);
    const outcome = await Promise.race([this.#left, this.#player.play(request, this.#gone.signal)]);
    if (!("error" in outcome)) return outcome;
    this.#end("failed");
    throw apiError(outcome.error);
  }

  async *#parts(outcome: Started): AsyncGenerator<LanguageModelV3StreamPart> {
    yield { type: "stream-start", warnings: [] };
    if ("answer" in outcome) {
      const { answer } = outcome;
      const { signal } = this.#gone;
      for (const part of streamParts(answer)) {
        signal.throwIfAborted();
        if (part.type === "finish") this.#end(answer);
        yield part;
        if ("delta" in part && answer.chunkDelayMs > 0) await sleep(answer.chunkDelayMs, undefined, { signal });
      }
      return;
    }
    yield { type: "text-start", id: "text" };
    yield { type: "text-delta", id: "text", delta: outcome.text };
    if (outcome.fault === "stall") await this.#left;
    this.#end("failed");
    if (outcome.fault === "reset") throw brokenReply("reset");
  }

  readonly #leave = (): void => {
    this.#end("aborted");
    this.#gone.abort(this.#options.abortSignal?.reason);
  };

  #end(how: Parameters<EndRequest>[0]): void {
    this.#options.abortSignal?.removeEventListener("abort", this.#leave);
    this.#endRequest(how);
  }
}

const call = { url: "scripted:", requestBodyValues: undefined };

function apiError(failure: Failure): APICallError {
  return new APICallError({
    ...call,
    message: failure.message,
    statusCode: failure.status,
    responseHeaders: failureHeaders(failure),
    responseBody: failureBody(failure),
  });
}

function brokenReply(fault: string): APICallError {
  const reset = fault === "reset";
  return new APICallError({
    ...call,
    message: reset ? "The scripted connection was reset." : "The scripted reply ended early.",
    statusCode: 200,
    isRetryable: true,
    cause: reset ? Object.assign(new Error("read ECONNRESET"), { code: "ECONNRESET" }) : undefined,
  });
}
