import { LegateError, messageOf } from "../core/errors.ts";
import { limits } from "../core/limits.ts";
import { ModelError, type ModelFault } from "../core/model.ts";
import { oneLine } from "../core/text.ts";
import { redact, secretsAmong } from "../models/redact.ts";
import { excessIn } from "../schemas/json-text.ts";
import type { RemoteAgentConfig } from "./config.ts";

const longestError = 1000;

/** The one way to a remote agent. It reaches only the origins that the application named, and follows no redirect. */
export class Gateway {
  readonly #config: RemoteAgentConfig;
  readonly #origins: Set<string>;
  #secrets: string[] = [];

  constructor(config: RemoteAgentConfig) {
    this.#config = config;
    this.#origins = new Set([config.url, ...(config.allowedOrigins ?? [])].map((url) => new URL(url).origin));
  }

  allows(url: string): boolean {
    return URL.canParse(url) && this.#origins.has(new URL(url).origin);
  }

  readonly fetch: typeof fetch = async (url, init) => {
    if (!this.allows(String(url))) throw this.fault("fatal", "named an address on another origin.");
    const { headers: given = {} } = this.#config;
    const own = Object.entries(typeof given === "function" ? await given() : given);
    this.#secrets = secretsAmong(own);
    const headers = new Headers(init?.headers);
    for (const [name, value] of own) headers.set(name, value);
    const response = await fetch(url, { ...init, headers, redirect: "manual" }).catch((error) => {
      throw this.fault("unreachable", `cannot be reached: ${messageOf(error.cause ?? error)}`);
    });
    const refusal = this.#refusalIn(response);
    if (!refusal) return new Response(response.body?.pipeThrough(this.#withinLimits(response)), response);
    await response.body?.cancel();
    throw refusal;
  };

  /** An error in which the remote agent's own words are short, and hold none of our secrets. */
  fault(fault: ModelFault, words: string, retryAfterMs?: number): ModelError {
    const message = `The remote agent "${this.#config.id}" ${oneLine(this.mask(words), longestError)}`;
    return new ModelError(fault, message, retryAfterMs);
  }

  /** The same for whatever the SDK threw. A `TypeError` with a cause is a connection that broke. */
  faultOf(thrown: unknown): LegateError {
    if (LegateError.is(thrown)) return thrown;
    const isBroken = thrown instanceof TypeError && thrown.cause !== undefined;
    return this.fault(isBroken ? "unavailable" : "fatal", `failed: ${messageOf(thrown)}`);
  }

  mask(words: string): string {
    return redact(words, this.#secrets);
  }

  /** Other statuses come with the protocol's own errors, which the SDK reads. */
  #refusalIn({ status, headers }: Response): ModelError | undefined {
    const answered = `answered ${status}.`;
    if (status === 429)
      return this.fault("rate-limit", answered, Number(headers.get("retry-after")) * 1000 || undefined);
    if (status >= 500 || status === 408) return this.fault("unavailable", answered);
    if (status === 401 || status === 403) return this.fault("fatal", `${answered} Check its \`headers\`.`);
    if (status >= 300 && status < 400)
      return this.fault("fatal", `${answered} Redirects are not followed, so give its final address as \`url\`.`);
    return undefined;
  }

  /** Each message is checked before the SDK has its end: an event at the blank line after it, and any other body whole. */
  #withinLimits({ headers }: Response): TransformStream<Uint8Array, Uint8Array> {
    const isEvents = /event-stream/i.test(headers.get("content-type") ?? "");
    const decoder = new TextDecoder();
    let bytes = 0;
    let message = "";
    let lastChars = "";
    const check = (): void => {
      const excess = excessIn(message);
      if (excess) throw this.fault("fatal", `sent ${excess}.`);
    };
    return new TransformStream({
      transform: (chunk, controller) => {
        bytes += chunk.length;
        if (bytes > limits.responseBytes) throw this.fault("fatal", `sent more than ${limits.responseBytes} bytes.`);
        const text = decoder.decode(chunk, { stream: true });
        const events = isEvents ? (lastChars + text).split(/\n\r?\n/) : [];
        lastChars = (lastChars + text).slice(-2);
        message += text;
        if (events.length > 1) {
          check();
          message = events.at(-1) as string;
        }
        controller.enqueue(chunk);
      },
      flush: check,
    });
  }
}
