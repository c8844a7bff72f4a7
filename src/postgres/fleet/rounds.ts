// Fair queuing. The queue is served in rounds, and a job's round is chosen once, as it is added.
import type { Tenant } from "../../core/dispatcher.ts";

export const accountDigits = 16;

const digest = (...parts: unknown[]): string =>
  process.getBuiltinModule("node:crypto").hash("sha256", JSON.stringify(parts)).slice(0, accountDigits);

/**
 * A job's name is a digest of its account and then one of its session, so the queue holds neither's own name. A session
 * with no account is an account to itself.
 */
export function jobNameOf({ account, session }: Tenant): string {
  return (account === undefined ? digest(null, session) : digest(account)) + digest(session);
}

export const accountOf = (name: string): string => name.slice(0, accountDigits);

export class Rounds {
  readonly #current: number;
  readonly #accounts = new Map<string, { last: number; sessions: Map<string, number> }>();

  /** `waiting` has the last round of each job name that is in the queue. */
  constructor(current: number, waiting: Record<string, number>) {
    this.#current = current;
    for (const [name, round] of Object.entries(waiting)) this.#note(name, round);
  }

  /**
   * An account with n sessions waiting gives each of them every nth round, so that together they get about one job in
   * each. No job goes further back than the end of its account's line.
   */
  next(name: string): number {
    const { last, sessions } = this.#note(name, this.#current);
    const round = Math.min(last + 1, (sessions.get(name) as number) + sessions.size);
    this.#note(name, round);
    return round;
  }

  #note(name: string, round: number): { last: number; sessions: Map<string, number> } {
    const account = this.#accounts.get(accountOf(name)) ?? { last: 0, sessions: new Map() };
    this.#accounts.set(accountOf(name), account);
    account.last = Math.max(account.last, round);
    account.sessions.set(name, Math.max(account.sessions.get(name) ?? 0, round));
    return account;
  }
}
