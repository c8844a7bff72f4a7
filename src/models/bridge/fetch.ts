import { StringDecoder } from "node:string_decoder";
import { quoteLongNumbers } from "../../schemas/json-text.ts";
import type { Faults } from "../faults.ts";
import type { PendingCall } from "../pending-call.ts";
import { headersOf, keyHeaders, type Server } from "../servers.ts";
import type { Receiver, Transport } from "../transport.ts";

/** One call as our `fetch` sees it. A package may fetch several times for it, and only the first is sent. */
export interface Exchange {
  readonly call: PendingCall;
  readonly streamed: boolean;
  isSent?: boolean;
  /** The response, if a stream was asked for and it came in one piece. The next fetch is answered with it. */
  wholeBody?: string;
}

/** How our `fetch` finds the call that it serves: the signal is all that a provider's package passes on. */
export const exchanges = new WeakMap<AbortSignal, Exchange>();

/** Answers Google's package when it would carry a long reply on by itself, which no budget has allowed for. */
const atLimit = JSON.stringify({ candidates: [{ content: { role: "model", parts: [] }, finishReason: "MAX_TOKENS" }] });
const holdsCall = /"(functionCall|tool_use)"/;

/**
 * As much of `fetch` as the providers' packages use, at a fraction of its cost. Failures go straight to the pending
 * call, so that they are timed, bounded and worded exactly as on the chat-completions wire.
 */
export function fetchOver(transport: Transport, server: Server, faults: Faults): typeof fetch {
  const ownHeaders = headersOf(server);
  return (input, init) =>
    new Promise((resolve, reject) => {
      const exchange = init?.signal && exchanges.get(init.signal);
      if (!exchange || exchange.call.settled) return reject(new Error("The call has ended."));
      const { origin, pathname, search } = new URL(String(input));
      if (exchange.isSent) {
        const body = exchange.wholeBody ?? (search ? `data: ${atLimit}\n\n` : atLimit);
        exchange.wholeBody = undefined;
        return resolve(new Response(body));
      }
      exchange.isSent = true;

      const query =
        search && server.url.search ? `${search}&${server.url.search.slice(1)}` : search || server.url.search;
      const { [keyHeaders[server.api]]: _, ...headers } = init.headers as Record<string, string>;
      transport.post(
        { origin, path: pathname + query, headers: { ...headers, ...ownHeaders }, body: init.body as string },
        receiverFor(exchange, faults, resolve, reject),
      );
    });
}

/** Passes a response on in whole lines or all at once, so that long numbers can be kept from the package's parser. */
function receiverFor(
  exchange: Exchange,
  faults: Faults,
  respond: (response: Response) => void,
  reject: (error: Error) => void,
): Receiver {
  const decoder = new StringDecoder();
  let held = "";
  let isEventStream: boolean | undefined;
  let body!: ReadableStreamDefaultController<Uint8Array>;
  const stream = new ReadableStream<Uint8Array>({
    start(controller): void {
      body = controller;
    },
  });
  const response = { ok: true, status: 200, statusText: "OK", headers: new Map(), body: stream } as unknown as Response;
  const pass = (text: string): void => {
    body.enqueue(Buffer.from(keepingDigits(text)));
    respond(response);
  };
  return {
    call: exchange.call,
    faults,
    data(chunk: Buffer): void {
      const text = decoder.write(chunk);
      if (isEventStream === undefined && text.trim()) {
        isEventStream = exchange.streamed && !/^\s*[{[<]/.test(text);
        if (!isEventStream) exchange.call.begin();
      }
      const end = isEventStream ? text.lastIndexOf("\n") + 1 : 0;
      if (end > 0) pass(held + text.slice(0, end));
      held = end > 0 ? text.slice(end) : held + text;
    },
    end(): void {
      if (exchange.streamed && isEventStream === false) {
        exchange.wholeBody = keepingDigits(held);
        reject(new Error("The response is not a stream."));
      } else {
        pass(held);
        body.close();
      }
    },
    refused: (complaint) => faults.complaint(complaint),
  };
}

function keepingDigits(text: string): string {
  return holdsCall.test(text) ? quoteLongNumbers(text) : text;
}
