import type { Tenant } from "../core/dispatcher.ts";
import { Line } from "../core/line.ts";

/** Takes turns between accounts, and between the sessions of each. A session with no account is an account to itself. */
export class RoundRobin<Session extends Tenant> {
  readonly #accounts = new Line<string | Session>();
  readonly #sessions = new Map<string | Session, Line<Session>>();

  /** A session that is already waiting keeps its place. */
  add(session: Session): void {
    const account = session.account ?? session;
    const line = this.#sessions.get(account) ?? new Line();
    line.add(session);
    this.#sessions.set(account, line);
    this.#accounts.add(account);
  }

  delete(session: Session): void {
    const account = session.account ?? session;
    const line = this.#sessions.get(account);
    line?.delete(session);
    if (line?.size !== 0) return;
    this.#sessions.delete(account);
    this.#accounts.delete(account);
  }

  /** Gives the session whose turn it is, and sends it and its account to the back. */
  next(): Session | undefined {
    const account = this.#accounts.rotate();
    return account === undefined ? undefined : this.#sessions.get(account)?.rotate();
  }
}
