/** Where a host gets the time and its timers. A test may give one that it moves by hand. */
export interface Clock {
  now(): number;
  /** Calls back once, unless the function that it returns is called first. It keeps no process alive. */
  after(ms: number, callback: () => void): () => void;
}

/** About 25 days. Node would fire a longer timer at once. */
export const longestTimerMs = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, callback) {
    if (ms > longestTimerMs) return () => {};
    const timer = setTimeout(callback, ms).unref();
    return () => clearTimeout(timer);
  },
};
