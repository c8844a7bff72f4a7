import type { Readable } from "node:stream";
import type { FetchLike } from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import { onAbort } from "../../core/abort.ts";
import { Lines, vetted } from "../messages.ts";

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
    const stream = webStreamOf(response.body, /event-stream/i.test(String(response.headers["content-type"])));
    return new Response([204, 205, 304].includes(response.statusCode) ? null : stream, {
      status: response.statusCode,
      headers: Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]),
    });
  };
}

/** A stream of events is passed on line by line, and any other body whole. Each piece is at most one message. */
function webStreamOf(body: Readable, isEvents: boolean): ReadableStream<Uint8Array> {
  const lines = new Lines();
  return new ReadableStream({
    start(controller): void {
      const pass = (text: string): void => controller.enqueue(Buffer.from(text));
      const orFail = (read: () => void): void => {
        try {
          read();
        } catch (error) {
          controller.error(error);
          body.destroy();
        }
      };
      body.on("data", (chunk: Buffer) =>
        orFail(() => {
          if (!isEvents) return lines.add(chunk);
          for (const line of lines.endedBy(chunk)) pass(line.startsWith("data:") ? dataLine(line) : vetted(line));
        }),
      );
      body.on("error", (error) => controller.error(error));
      body.on("end", () =>
        orFail(() => {
          pass(vetted(lines.take()));
          controller.close();
        }),
      );
    },
    cancel(): void {
      body.removeAllListeners("data").removeAllListeners("end").destroy();
    },
  });
}

function dataLine(line: string): string {
  return `data:${vetted(line.slice("data:".length, -1))}\n`;
}
