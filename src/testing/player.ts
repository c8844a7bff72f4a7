import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { invalid } from "../core/checks.ts";
import { longestTimerMs } from "../core/clock.ts";
import { messageOf } from "../core/errors.ts";
import { oneLine } from "../core/text.ts";
import { type Answer, settleAnswer } from "./answer.ts";
import { ReasoningLedger } from "./reasoning-ledger.ts";
import { describeRequest, inputTokens, type ReceivedRequest } from "./request.ts";
import { requestFault } from "./request-fault.ts";
import type {
  Reply,
  Script,
  ScriptedError,
  ScriptedFault,
  ScriptedRequest,
  ScriptOptions,
  ScriptRecord,
  ScriptStats,
} from "./script.ts";

export type Failure = ScriptedError["error"] & { message: string };

export type PlayedReply = { answer: Answer } | { error: Failure } | { fault: ScriptedFault["fault"]; text: string };

/** Ends a request's count. Only the first call has any effect. */
export type EndRequest = (how: "aborted" | "failed" | Answer) => void;

const keptProblems = 1_000;

const replyKeys = new Set(
  `text reasoning toolCalls thoughtSignature finishReason usage delayMs chunkChars chunkDelayMs omitCallIds
  zeroCallIndexes error fault`.split(/\s+/),
);

/** Plays a script: all that the scripted model and the server have in common, which is everything but the wire. */
export class Player {
  readonly #script: Script;
  readonly #options: ScriptOptions;
  readonly #requests: ScriptedRequest[] = [];
  readonly #stats: ScriptStats = {
    requests: 0,
    inputTokens: 0,
    outputTokens: 0,
    active: 0,
    maxActive: 0,
    aborted: 0,
    refused: [],
  };
  readonly #scriptErrors: string[] = [];
  readonly #ledger = new ReasoningLedger();
  #stepsUsed = 0;
  #callIds = 0;

  readonly record: ScriptRecord = {
    requests: this.#requests,
    stats: this.#stats,
    assertDone: () => this.#assertDone(),
  };

  constructor(script: Script = () => "This is a scripted reply. No real model was called.", options: ScriptOptions) {
    if (typeof script !== "function" && !Array.isArray(script)) {
      throw invalid("A script is an array of replies or a function. Options come second.");
    }
    this.#script = script;
    this.#options = options;
  }

  begin(): EndRequest {
    const stats = this.#stats;
    stats.requests++;
    stats.maxActive = Math.max(stats.maxActive, ++stats.active);
    let ended = false;
    return (how) => {
      if (ended) return;
      ended = true;
      stats.active--;
      if (how === "aborted") stats.aborted++;
      else if (how !== "failed") {
        stats.inputTokens += how.usage.input;
        stats.outputTokens += how.usage.output;
      }
    };
  }

  refuse(message: string): { error: Failure } {
    if (this.#stats.refused.length < keptProblems) this.#stats.refused.push(message);
    return { error: { status: 400, message } };
  }

  /** Rejects only once `signal` has aborted. */
  async play(wire: ReceivedRequest, signal: AbortSignal): Promise<PlayedReply> {
    const request = describeRequest(wire, signal);
    if (this.#options.record !== false) this.#requests.push(request);
    const fault = requestFault(wire) ?? this.#ledger.fault(request);
    if (fault) return this.refuse(fault);

    const input = inputTokens(wire);
    const { contextWindow = Infinity } = this.#options;
    const cap = request.maxOutputTokens ?? 0;
    if (input + cap > contextWindow) return overflow(contextWindow, input, cap);

    try {
      const reply = checkReply(await this.#nextReply(request));
      const delayMs = (reply.delayMs ?? 0) + Number(/DELAY:(\d+)/.exec(request.task)?.[1] ?? 0);
      if (delayMs > 0) await sleep(Math.min(delayMs, longestTimerMs), undefined, { signal });
      signal.throwIfAborted();
      return this.#settle(reply, request, input);
    } catch (thrown) {
      signal.throwIfAborted();
      const message = messageOf(thrown);
      if (this.#scriptErrors.length < keptProblems) this.#scriptErrors.push(message);
      return { error: { status: 400, message } };
    }
  }

  #nextReply(request: ScriptedRequest): Reply | Promise<Reply> {
    if (typeof this.#script === "function") return this.#script(request);
    const step = this.#script[this.#stepsUsed++];
    if (this.#stepsUsed > this.#script.length) {
      throw new Error(
        `Unexpected request ${this.#stepsUsed}: the script has only ${this.#script.length}. ` +
          `Its last message was "${oneLine(request.lastText, 200)}".`,
      );
    }
    return typeof step === "function" ? step(request) : (step as Reply);
  }

  #settle(reply: Exclude<Reply, string>, request: ScriptedRequest, input: number): PlayedReply {
    if ("fault" in reply) return { fault: reply.fault, text: reply.text ?? "This scripted reply breaks" };
    if ("error" in reply) {
      const { status, message = `Scripted error: ${STATUS_CODES[status] ?? status}.` } = reply.error;
      return { error: { ...reply.error, message } };
    }
    const answer = settleAnswer(reply, input, request.maxOutputTokens ?? Infinity, () => `call_${++this.#callIds}`);
    const { reasoning, thoughtSignature, toolCalls } = answer;
    // An id that the script chose may recur, so even a reply with nothing to replay must be known under it.
    if (toolCalls[0]?.id && (reasoning || thoughtSignature || reply.toolCalls?.[0]?.id)) {
      this.#ledger.remember(request, toolCalls[0].id, { reasoning, thoughtSignature });
    }
    return { answer };
  }

  #assertDone(): void {
    const problems = [...this.#stats.refused, ...this.#scriptErrors];
    if (typeof this.#script !== "function" && this.#stepsUsed < this.#script.length) {
      problems.push(`Only ${this.#stepsUsed} of the script's ${this.#script.length} replies were used.`);
    }
    if (problems.length > 0) throw new Error(`The script did not run as written:\n- ${problems.join("\n- ")}`);
  }
}

/** A slip in a script must fail its test, not pass as an empty reply. */
function checkReply(reply: Reply): Exclude<Reply, string> {
  if (typeof reply === "string") return { text: reply };
  if (typeof reply !== "object" || reply === null || Array.isArray(reply)) {
    throw new Error(`The script gave ${oneLine(inspect(reply), 100)}. A reply is a string or an object.`);
  }
  const unknown = Object.keys(reply).find((key) => !replyKeys.has(key));
  if (unknown) throw new Error(`A reply has no field "${unknown}". Its fields are ${[...replyKeys].join(", ")}.`);
  if ("error" in reply && !(reply.error.status >= 400 && reply.error.status <= 599)) {
    throw new Error("A scripted error needs a status from 400 to 599.");
  }
  if ("fault" in reply && !["stall", "reset", "truncate"].includes(reply.fault)) {
    throw new Error('A scripted fault is "stall", "reset" or "truncate".');
  }
  if ("chunkChars" in reply && !((reply.chunkChars ?? 1) >= 1)) throw new Error("chunkChars must be at least 1.");
  return reply;
}

/** Clients recognise an overflow by these words and this code. */
function overflow(contextWindow: number, input: number, cap: number): PlayedReply {
  const excess = cap
    ? `you requested ${input + cap} tokens (${input} in the messages, ${cap} in the completion)`
    : `your messages resulted in ${input} tokens`;
  const message = `This model's maximum context length is ${contextWindow} tokens. However, ${excess}.`;
  return { error: { status: 400, code: "context_length_exceeded", message } };
}

export function failureBody({ status, message, code }: Failure): string {
  const type = status === 429 ? "rate_limit_error" : status >= 500 ? "server_error" : "invalid_request_error";
  return JSON.stringify({ error: { message, type, param: null, code: code ?? null } });
}

export function failureHeaders({ retryAfterMs }: Failure): Record<string, string> {
  if (retryAfterMs === undefined) return {};
  return { "retry-after": String(Math.ceil(retryAfterMs / 1000)), "retry-after-ms": String(retryAfterMs) };
}
