import type { EventListener, LegateEvent } from "./core/events.ts";
import type { GenerateResult } from "./runs/turns/generate.ts";

/** The events of a whole tree, to be read once. Reading slowly, or not at all, holds up no run. */
export interface TurnStream<Data = unknown> extends AsyncIterable<LegateEvent> {
  result: Promise<GenerateResult<Data>>;
}

export function streamOf(start: (listener: EventListener) => Promise<GenerateResult>): TurnStream {
  let backlog: LegateEvent[] = [];
  let batch: LegateEvent[] = [];
  let position = 0;
  let open = true;
  let wake: (() => void) | undefined;
  let arrival: Promise<void> | undefined;
  const arrive = (): void => {
    wake?.();
    wake = arrival = undefined;
  };
  const close = (): void => {
    open = false;
    arrive();
  };
  const result = start((event) => {
    if (open) backlog.push(event);
    arrive();
  });
  // This also marks a failure as handled, for a reader that meets it in the loop and never awaits `result`.
  result.then(close, close);

  // Written out because an async generator costs several promises for each delta.
  let finished = false;
  const iterator: AsyncIterator<LegateEvent, undefined> = {
    next() {
      if (position === batch.length) [batch, backlog, position] = [backlog, [], 0];
      const value = batch[position];
      if (value) {
        position++;
        return Promise.resolve({ value, done: false });
      }
      if (finished) return Promise.resolve({ value: undefined, done: true });
      if (!open) return result.then(() => ({ value: undefined, done: true }));
      arrival ??= new Promise((resolve) => {
        wake = resolve;
      });
      return arrival.then(iterator.next as () => Promise<IteratorResult<LegateEvent, undefined>>);
    },
    async return() {
      [finished, batch, backlog, position] = [true, [], [], 0];
      close();
      return { value: undefined, done: true };
    },
  };
  return { result, [Symbol.asyncIterator]: () => iterator };
}
