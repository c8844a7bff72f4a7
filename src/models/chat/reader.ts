import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { isRecord, parseJson } from "../../core/json.ts";
import type { ModelError, ModelReply } from "../../core/model.ts";
import { quoteLongNumbers } from "../../schemas/json-text.ts";
import type { Complaint } from "../complaint.ts";
import type { Faults } from "../faults.ts";
import { PendingCall } from "../pending-call.ts";
import type { Receiver } from "../transport.ts";
import type { WireRequest } from "../wire.ts";
import { Assembler } from "./assembler.ts";
import type { WireResponse } from "./wire.ts";

/** How long a server may take to end its response after `[DONE]`, which lets the connection be used again. */
const lingerMs = 250;

/** What the readers of one model's responses share. */
export interface ReadersShared {
  readonly model: string;
  readonly faults: Faults;
  /** Whether the server gives finish reasons, once that is known, for whole replies and for streams. A few never do. */
  readonly givesFinish: { whole?: boolean; streamed?: boolean };
}

/** Reads one chat-completions response, streamed or not, and settles its call. */
export class Reader implements Receiver {
  readonly call: PendingCall;
  readonly faults: Faults;
  readonly refused: (complaint: Complaint) => ModelError;
  readonly #shared: ReadersShared;
  readonly #assembler: Assembler;
  readonly #decoder = new StringDecoder();
  readonly #streamed: boolean;
  #events: EventSourceParser | undefined;
  #body = "";
  #done = false;

  constructor(shared: ReadersShared, request: WireRequest, streamed: boolean, refused: Reader["refused"]) {
    this.call = new PendingCall(shared.model, request);
    this.faults = shared.faults;
    this.refused = refused;
    this.#shared = shared;
    this.#assembler = new Assembler(shared.model, request.onDelta);
    this.#streamed = streamed;
  }

  data(chunk: Buffer): void {
    let text = this.#decoder.write(chunk);
    if (!this.#events && !this.#body) {
      text = text.trimStart();
      // A request for a stream may still be answered in one piece, with an error above all.
      if (this.#streamed && /^[^{[<]/.test(text)) this.#openStream();
      else if (text) this.call.begin();
    }
    if (this.#done && text.trim()) this.call.cutShort(this.faults.broken("it held no message"));
    else if (this.#events) this.#events.feed(text);
    else this.#body += text;
  }

  end(): void {
    if (this.#events) this.#events.feed("\n\n");
    else this.#readBody(this.#body);
    const reply = this.#wholeReply();
    if (!reply) throw this.faults.gaveUp(this.#assembler.finishWord);
    this.call.succeed(reply);
  }

  #openStream(): void {
    this.call.salvageWith(() => this.#wholeReply());
    this.#events = createParser({
      onEvent: (event) => this.#readEvent(event),
      onError: ({ field, value }) => {
        // Older releases of llama.cpp send errors in a field of their own.
        if (field === "error") throw this.refused({ body: value ?? "" });
      },
    });
  }

  #readEvent({ event, data }: EventSourceMessage): void {
    if (this.#done || this.call.settled) return;
    if (event === "error") throw this.refused({ body: data });
    if (data.startsWith("[DONE]")) {
      this.#done = true;
      this.call.allowSilence(lingerMs);
      return;
    }
    const response = parseResponse(data);
    if (isRecord(response)) this.#add(response, data);
    else if (data.startsWith("{")) throw this.faults.broken("an event of the stream was not JSON");
  }

  #readBody(body: string): void {
    const response = parseResponse(body) as WireResponse | undefined;
    if (response === undefined && /^(\{|$)/.test(body)) throw this.faults.broken("the body was empty or cut off");
    if (!isRecord(response)) throw this.faults.notAReply(body);
    this.#add(response, body);
    const { choices } = response as WireResponse;
    if (!choices) throw this.faults.notAReply(body);
    if (!choices[0]?.message && !this.#assembler.finish) throw this.faults.broken("it held no message");
  }

  #add(response: WireResponse, text: string): void {
    const error = response.error || response.choices?.[0]?.error;
    if (error) throw this.refused({ body: JSON.stringify({ error }) });
    if (response.object === "error") throw this.refused({ body: text });
    this.call.begin();
    try {
      this.#assembler.add(response);
    } catch {
      throw this.faults.notAReply(text);
    }
  }

  #wholeReply(): ModelReply | undefined {
    const assembler = this.#assembler;
    const { givesFinish } = this.#shared;
    const form = this.#events ? "streamed" : "whole";
    if (assembler.finish) {
      givesFinish[form] = true;
      return assembler.reply();
    }
    const hasEnded = this.#events ? this.#done && !assembler.isEmpty : true;
    if (!hasEnded || givesFinish[form]) return undefined;
    // Until the server's habit is known, half a sentence is asked for again, and the next reply shows that habit.
    const isDoubtful = givesFinish[form] === undefined && assembler.stopsInMidSentence;
    givesFinish[form] = false;
    return isDoubtful ? undefined : assembler.reply();
  }
}

/** Some servers send a call's arguments as an object, whose long numbers parsing would round. */
function parseResponse(text: string): unknown {
  return parseJson(/"arguments":\s*\{/.test(text) ? quoteLongNumbers(text) : text);
}
