import type { Clock } from "legate";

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
