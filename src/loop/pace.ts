import { sleep } from "../core/abort.ts";
import type { Usage } from "../core/usage.ts";
import { held } from "./held.ts";
import type { Prompt } from "./prompt.ts";
import type { Route } from "./route.ts";
import type { Run } from "./run.ts";
import { mostTokensIn } from "./token-bound.ts";

/** Room for tokens comes as the minute moves on, and as calls on any node turn out smaller than they were booked. */
const lookAgainMs = 500;

/** A request's place under its model's rate limits. */
export interface Booking {
  at: number;
  tokens: number;
}

export function isPaced({ info }: Route): boolean {
  return info.requestsPerMinute !== undefined || info.tokensPerMinute !== undefined;
}

/** Waits until the rate limits let the request go. Only the first in line books, so a cancelled queue wastes nothing. */
export async function pace(run: Run, route: Route, prompt: Prompt): Promise<Booking> {
  const { clock, signal, traffic, state } = run;
  const { info, turnstile } = route;
  const since = clock.now();
  const pass = turnstile.tryEnter() ?? (await held(run, "rate-limit", turnstile.enter(signal)));
  try {
    const output = state.spec.maxOutputTokens ?? route.usualOutput;
    const tokens = info.tokensPerMinute ? mostTokensIn(prompt, route) + output : 0;
    const book = (): Promise<number | undefined> => traffic.book(idOf(route), { limits: info, tokens, since });
    const bookLater = async (): Promise<number> => {
      await sleep(clock, lookAgainMs, signal);
      return (await book()) ?? bookLater();
    };
    const at = (await book()) ?? (await held(run, "rate-limit", bookLater()));
    if (at > clock.now()) await held(run, "rate-limit", sleep(clock, at - clock.now(), signal));
    return { at, tokens };
  } finally {
    turnstile.leave(pass);
  }
}

/** Puts the true count in the place of the booked one. Output is counted from when it was finished. */
export async function correctBooking(run: Run, route: Route, { at, tokens }: Booking, used: Usage): Promise<void> {
  if (tokens === 0) return;
  // It follows a longer reply at once, and shorter ones slowly.
  if (used.output > 0) route.usualOutput = Math.max(used.output, Math.round(route.usualOutput * 0.9));
  const changes = [
    [at, used.input - tokens],
    [run.clock.now(), used.output],
  ] as const;
  // A booking that stays as it was only makes later calls wait longer.
  await run.traffic.correct(idOf(route), changes).catch(() => {});
}

function idOf({ model }: Route): string {
  return `rate:${model.name}:${model.keyId ?? ""}`;
}
