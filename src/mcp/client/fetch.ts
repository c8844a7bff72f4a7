import type { Readable } from "node:stream";
import type { FetchLike } from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import { onAbort } from "../../core/abort.ts";
import { limits } from "../../core/limits.ts";

/** As much of `fetch` as the SDK uses, at a fraction of its cost. The SDK follows redirects itself, within an origin. */
export function fetchOver(dispatcher: Dispatcher): FetchLike {
  return async (url, { method = "GET", headers, body, signal } = {}) => {
    const { origin, pathname, search } = new URL(url);
    // All the requests of a connection share one signal.
    const own = new AbortController();
    const unwatch = signal ? onAbort(signal, () => own.abort(signal.reason)) : (): void => {};
    const response = await dispatcher
      .request({
        origin,
        path: pathname + search,
        method,
        headers: { "user-agent": "legate", ...Object.fromEntries(new Headers(headers)) },
        body: body as string | undefined,
        signal: own.signal,
      })
      .catch((error) => {
        unwatch();
        throw error;
      });
    response.body.once("close", unwatch);
    // What a GET opens carries many messages, for as long as the connection lasts.
    const stream = webStreamOf(response.body, method === "GET" ? Infinity : limits.responseBytes);
    return new Response([204, 205, 304].includes(response.statusCode) ? null : stream, {
      status: response.statusCode,
      headers: Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]),
    });
  };
}

function webStreamOf(body: Readable, mostBytes: number): ReadableStream<Uint8Array> {
  let bytes = 0;
  return new ReadableStream({
    start(controller): void {
      body.on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > mostBytes) body.destroy(new Error(`it sent a message of more than ${mostBytes} bytes`));
        else controller.enqueue(chunk);
      });
      body.on("end", () => controller.close()).on("error", (error) => controller.error(error));
    },
    cancel(): void {
      body.removeAllListeners("data").removeAllListeners("end").destroy();
    },
  });
}
