import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../core/errors.ts";
import type { Answer } from "./answer.ts";
import { brokenBody, completionBody, contentEvents, firstEvent, lastEvents } from "./chat-reply.ts";
import { readChatRequest } from "./chat-request.ts";
import { type EndRequest, type Failure, failureBody, failureHeaders, type PlayedReply, type Player } from "./player.ts";
import type { ReceivedRequest } from "./request.ts";

const jsonHeaders = { "content-type": "application/json" };
const streamHeaders = { "content-type": "text/event-stream", "cache-control": "no-cache" };

/** One request to the chat server, from its whole body to the end of its reply. */
export class ChatExchange {
  readonly #player: Player;
  readonly #response: ServerResponse;
  readonly #end: EndRequest;
  readonly #gone = new AbortController();
  readonly #reset: () => void;

  constructor(player: Player, response: ServerResponse, reset: () => void) {
    this.#player = player;
    this.#response = response;
    this.#reset = reset;
    this.#end = player.begin();
    response.on("close", () => {
      if (response.writableEnded) return;
      this.#end("aborted");
      this.#gone.abort();
    });
  }

  /** Never rejects. */
  async serve(body: string): Promise<void> {
    let request: ReceivedRequest;
    try {
      request = readChatRequest(body);
    } catch (error) {
      return this.fail(this.#player.refuse(messageOf(error)).error);
    }
    try {
      await this.#send(await this.#player.play(request, this.#gone.signal), request);
    } catch (error) {
      if (this.#gone.signal.aborted) return;
      if (this.#response.headersSent) this.#response.destroy();
      else this.fail({ status: 400, message: messageOf(error) });
    }
  }

  fail(failure: Failure): void {
    this.#end("failed");
    sendFailure(this.#response, failure);
  }

  async #send(outcome: PlayedReply, request: ReceivedRequest): Promise<void> {
    if ("error" in outcome) return this.fail(outcome.error);
    const { model, stream } = request;
    const response = this.#response.setHeaders(new Map(Object.entries(stream ? streamHeaders : jsonHeaders)));
    if ("answer" in outcome) {
      const rest = stream ? await this.#stream(outcome.answer, request) : completionBody(outcome.answer, model);
      // Counted first, so that a client which has its reply always finds it in the stats.
      this.#end(outcome.answer);
      response.end(rest);
      return;
    }
    const chunk = stream ? firstEvent(model, outcome.text) : brokenBody(model, outcome.text);
    if (outcome.fault !== "stall") this.#end("failed");
    if (outcome.fault === "truncate") response.end(chunk);
    // The pause lets the client read the chunk, which a reset would otherwise discard.
    else response.write(chunk, () => outcome.fault === "reset" && setTimeout(this.#reset, 10));
  }

  /** Sends the paced part of a stream, and gives the rest, which goes out in one write. */
  async #stream(answer: Answer, { model, body }: ReceivedRequest): Promise<string> {
    let unsent = firstEvent(model);
    for (const event of contentEvents(answer, model)) {
      unsent += event;
      if (answer.chunkDelayMs <= 0) continue;
      this.#response.write(unsent);
      unsent = "";
      await sleep(answer.chunkDelayMs, undefined, { ref: false });
      this.#gone.signal.throwIfAborted();
    }
    return unsent + lastEvents(answer, model, body.stream_options?.include_usage === true);
  }
}

export function sendFailure(response: ServerResponse, failure: Failure): void {
  response.writeHead(failure.status, { ...jsonHeaders, ...failureHeaders(failure) }).end(failureBody(failure));
}
