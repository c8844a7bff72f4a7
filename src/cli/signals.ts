import { once } from "node:events";
import { exitCodes } from "./exit.ts";

/** npm and npx pass on the Ctrl-C that the terminal has sent already, so one press can arrive twice. */
const echoMs = 100;

export interface StopRequest {
  /** Aborts at the first SIGINT or SIGTERM. */
  signal: AbortSignal;
  /** Gives that signal's exit code, from the moment that a second one would end the process at once. */
  asked: Promise<number>;
}

export function listenForStop(): StopRequest {
  const stop = new AbortController();
  let armed = false;
  const asked = new Promise<number>((resolve) => {
    for (const name of ["SIGINT", "SIGTERM"] as const) {
      process.on(name, () => {
        if (armed) process.exit(exitCodes[name]);
        stop.abort();
        setTimeout(() => {
          armed = true;
          resolve(exitCodes[name]);
        }, echoMs);
      });
    }
  });
  return { signal: stop.signal, asked };
}

/** Waits for the work or for a stop, and says whether the stop came first. */
export async function stopsFirst({ signal }: StopRequest, work: Promise<unknown>): Promise<boolean> {
  await Promise.race([work, signal.aborted || once(signal, "abort")]);
  return signal.aborted;
}
