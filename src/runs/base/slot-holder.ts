import type { Dispatcher, Lender, SlotRequest, Ticket } from "../../core/dispatcher.ts";

export interface SlotOptions extends Pick<SlotRequest, "runId" | "session" | "account" | "timeout" | "onTimeout"> {
  /** Absent for a run that needs no slot. */
  dispatcher: Dispatcher | undefined;
  vouched: boolean;
  /** A slot that came with the run. */
  ticket?: Ticket;
  holderOf(runId: string): SlotHolder | undefined;
}

/**
 * A run's hold on the pool. It has a slot exactly while it has something to execute: when every unfinished call only
 * waits, it lends the slot to the runs that it waits for, and asks for it back as soon as the last wait ends.
 */
export class SlotHolder implements Lender {
  readonly #options: SlotOptions;
  #ticket: Ticket | undefined;
  #open = false;
  #hasAsked = false;
  #running = 0;
  #waiting = 0;
  #awaited: Set<string> | undefined;
  #onReady: (() => void)[] = [];

  constructor(options: SlotOptions) {
    this.#options = options;
    this.#ticket = options.ticket;
  }

  get granted(): boolean {
    return !this.#options.dispatcher || this.#ticket?.granted === true;
  }

  get queued(): boolean {
    return this.#ticket?.granted === false;
  }

  /** Whether the run is at work, as against queued or waiting. */
  get executing(): boolean {
    return this.granted && this.#wanted;
  }

  get #wanted(): boolean {
    return this.#running > 0 || this.#waiting === 0;
  }

  open(): void {
    this.#open = true;
    this.#update();
  }

  /** Leaves the queue and asks for no more. A slot in hand is kept until `vacate`. */
  close(): void {
    this.#open = false;
    if (!this.granted) this.vacate();
    this.#wakeReady();
  }

  vacate(lender?: Lender): void {
    const ticket = this.#ticket;
    this.#ticket = undefined;
    ticket?.release(lender);
  }

  /** Settles when the run has its slot, or no longer wants one. Undefined if that is so already. */
  ready(): Promise<void> | undefined {
    if (this.granted || !this.#open) return undefined;
    return new Promise((resolve) => this.#onReady.push(resolve));
  }

  /** Counts calls into and out of running and waiting. */
  count(running: number, waiting: number, awaited?: Iterable<string>): void {
    this.#running += running;
    this.#waiting += waiting;
    if (this.#waiting === 0) this.#awaited = undefined;
    if (awaited && this.#options.dispatcher) {
      this.#awaited ??= new Set();
      for (const runId of awaited) {
        this.#awaited.add(runId);
        if (!this.#ticket) this.#spare(runId);
      }
    }
    this.#update();
  }

  get awaited(): Iterable<string> {
    return this.#awaited ?? [];
  }

  heir(): Ticket | undefined {
    if (this.#wanted) return this.#ticket;
    for (const runId of this.#awaited ?? []) {
      const holder = this.#options.holderOf(runId);
      if (holder?.queued) return holder.#ticket;
      this.#awaited?.delete(runId);
    }
    return undefined;
  }

  #update(): void {
    if (!this.#open || !this.#options.dispatcher) return;
    if (this.#wanted) this.#ticket ??= this.#request(this.#options.dispatcher);
    else if (this.#ticket) {
      for (const runId of this.#awaited ?? []) this.#spare(runId);
      this.vacate(this);
    }
    if (this.granted || !this.#wanted) this.#wakeReady();
  }

  /** A run that a lender waits for must not time out, or nested work could fail for want of a slot. */
  #spare(runId: string): void {
    const holder = this.#options.holderOf(runId);
    if (holder) holder.#ticket?.keepWaiting();
    else this.#options.dispatcher?.spare?.(runId);
  }

  #request(dispatcher: Dispatcher): Ticket {
    const { runId, session, account, vouched, timeout, onTimeout, ticket } = this.#options;
    const returning = this.#hasAsked || ticket !== undefined;
    this.#hasAsked = true;
    return dispatcher.request({
      runId,
      session,
      account,
      rank: vouched ? "vouched" : returning ? "returning" : "new",
      timeout: returning ? undefined : timeout,
      onGrant: () => this.#wakeReady(),
      onTimeout,
    });
  }

  #wakeReady(): void {
    if (this.#onReady.length > 0) for (const resolve of this.#onReady.splice(0)) resolve();
  }
}

/** One tool call's part in whether its run needs a slot. */
export class Activity {
  readonly #holder: SlotHolder;
  #mode: "running" | "waiting" | "idle" = "idle";
  #waits = 0;
  #ended = false;
  #hasWaited = false;

  constructor(holder: SlotHolder) {
    this.#holder = holder;
    this.#become("running");
  }

  get ended(): boolean {
    return this.#ended;
  }

  /** Whether it has waited for anything since this was last asked. */
  takeWaited(): boolean {
    const waited = this.#hasWaited;
    this.#hasWaited = this.#waits > 0;
    return waited;
  }

  sleep(awaited: Iterable<string> | undefined): void {
    this.#waits++;
    this.#hasWaited = true;
    this.#become("waiting", awaited);
  }

  /** Idle, not running: a call that only has a result to hand in needs no slot for that. */
  wake(): void {
    if (--this.#waits === 0) this.#become("idle");
  }

  /** Takes the slot back, before a user's code goes on. */
  resume(): Promise<void> | undefined {
    if (this.#waits > 0 || this.#ended) return undefined;
    this.#become("running");
    return this.#holder.ready();
  }

  end(): void {
    this.#become("idle");
    this.#ended = true;
  }

  #become(mode: "running" | "waiting" | "idle", awaited?: Iterable<string>): void {
    if (this.#ended) return;
    const running = Number(mode === "running") - Number(this.#mode === "running");
    const waiting = Number(mode === "waiting") - Number(this.#mode === "waiting");
    this.#mode = mode;
    this.#holder.count(running, waiting, awaited);
  }
}
