import type { Clock } from "legate";
import { systemClock } from "../../src/core/clock.ts";

/** A clock that moves only when the test says so. */
export function manualClock(): Clock & { advance(ms: number): void; timersLeft(): number } {
  let now = Date.now();
  const timers = new Set<{ at: number; callback(): void }>();
  return {
    now: () => now,
    timersLeft: () => timers.size,
    after(ms, callback) {
      const timer = { at: now + ms, callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    advance(ms) {
      const end = now + ms;
      for (;;) {
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        if (!next) break;
        timers.delete(next);
        now = Math.max(now, next.at);
        next.callback();
      }
      now = end;
    },
  };
}

/** The real clock, which a test can also move on at once. */
export function skippingClock(): Clock & { skip(ms: number): void } {
  const skipped = manualClock();
  const start = skipped.now();
  return {
    now: () => Date.now() + skipped.now() - start,
    skip: skipped.advance,
    after(ms, callback) {
      const cancels = [skipped.after(ms, fire), systemClock.after(ms, fire)];
      function cancel() {
        for (const each of cancels) each();
      }
      function fire() {
        cancel();
        callback();
      }
      return cancel;
    },
  };
}
