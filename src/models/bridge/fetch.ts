import type { ResponseHeaders } from "../complaint.ts";
import type { Faults } from "../faults.ts";
import type { Server } from "../servers.ts";
import type { Transport } from "../transport.ts";
import { callsBySignal } from "./model.ts";

/**
 * As much of `fetch` as the providers' packages use, at a fraction of its cost. Failures go straight to the pending
 * call, so that they are timed, bounded and worded exactly as on the chat-completions wire.
 */
export function fetchOver(transport: Transport, server: Server, faults: Faults): typeof fetch {
  return (input, init) =>
    new Promise((resolve, reject) => {
      const call = init?.signal && callsBySignal.get(init.signal);
      if (!call || call.settled) return reject(new Error("The call has ended."));

      const { origin, pathname, search } = new URL(String(input));
      const query =
        search && server.url.search ? `${search}&${server.url.search.slice(1)}` : search || server.url.search;
      let body!: ReadableStreamDefaultController<Uint8Array>;
      transport.post(
        { origin, path: pathname + query, headers: init.headers as Record<string, string>, body: init.body as string },
        {
          call,
          faults,
          start(headers: ResponseHeaders): void {
            const stream = new ReadableStream<Uint8Array>({
              start(controller): void {
                body = controller;
              },
            });
            const fields = new Map(Object.entries(headers));
            resolve({ ok: true, status: 200, statusText: "OK", headers: fields, body: stream } as unknown as Response);
          },
          data: (chunk) => body.enqueue(chunk),
          end: () => body.close(),
          refused: (complaint) => faults.complaint(complaint),
        },
      );
    });
}
