/** Proxies close a connection that has been silent for half a minute or so. */
const keepAliveMs = 15_000;

const encoder = new TextEncoder();

export function eventsText(events: readonly unknown[]): string {
  return events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
}

/**
 * Asks `pieces` for more only once the client has taken the last, so a slow client costs no memory. `leave` is called
 * when the client has gone.
 */
export function eventStream(
  pieces: AsyncGenerator<string, void>,
  leave: () => void,
  headers: Record<string, string> = {},
): Response {
  let timer: NodeJS.Timeout | undefined;
  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const keepAlive = (): void => void (controller.desiredSize && controller.enqueue(encoder.encode(":\n\n")));
      timer ??= setInterval(keepAlive, keepAliveMs).unref();
      let next = await pieces.next();
      while (next.value === "") next = await pieces.next();
      if (isCancelled) return;
      if (!next.done) return controller.enqueue(encoder.encode(next.value));
      clearInterval(timer);
      controller.close();
    },
    cancel() {
      isCancelled = true;
      clearInterval(timer);
      leave();
    },
  });
  return new Response(body, {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
      ...headers,
    },
  });
}
