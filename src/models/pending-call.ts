import { onAbort } from "../core/abort.ts";
import { longestTimerMs } from "../core/clock.ts";
import { ModelError, type ModelReply, type ModelRequest } from "../core/model.ts";

/** Gemini may think in silence for a quarter of an hour, and a local model may take as long to read its prompt. */
const defaultStallMs = 30 * 60_000;

/** A model call in flight. It ends once: with a reply, a failure, an abort or too long a silence. */
export class PendingCall {
  readonly reply: Promise<ModelReply>;
  settled = false;

  readonly #model: string;
  readonly #unwatch: () => void;
  #resolve!: (reply: ModelReply) => void;
  #reject!: (error: unknown) => void;
  // Set through methods: V8 puts a function that is assigned to a property, and all that it holds, in its old generation.
  readonly #cancels: (() => void)[] = [];
  #salvage: (() => ModelReply | undefined) | undefined;
  #onResponseStart: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #heardAt = 0;
  #allowedMs = 0;

  /** Throws if the request has been aborted already. */
  constructor(
    model: string,
    { signal, stallTimeoutMs = defaultStallMs, onResponseStart }: Omit<ModelRequest, "messages">,
  ) {
    signal.throwIfAborted();
    this.#model = model;
    this.#onResponseStart = onResponseStart;
    this.reply = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.#unwatch = onAbort(signal, () => this.fail(signal.reason));
    this.allowSilence(stallTimeoutMs);
  }

  /** `cancel` stops work behind the call, when that fails or is cut short. */
  onCancel(cancel: () => void): void {
    this.#cancels.push(cancel);
  }

  /** `salvage` gives the reply if all of it has come, so that a connection which then breaks or hangs loses nothing. */
  salvageWith(salvage: () => ModelReply | undefined): void {
    this.#salvage = salvage;
  }

  allowSilence(ms: number): void {
    this.#allowedMs = ms;
    this.touch();
    this.#watchSilence(ms);
  }

  /** Notes a sign of life. */
  touch(): void {
    this.#heardAt = performance.now();
  }

  /** Notes that the model has begun to answer. Headers do not show that, since gateways send them at once. */
  begin(): void {
    const notify = this.#onResponseStart;
    this.#onResponseStart = undefined;
    if (!this.settled) notify?.();
  }

  succeed(reply: ModelReply): void {
    this.begin();
    if (this.#settle()) this.#resolve(reply);
  }

  fail(error: unknown): void {
    if (!this.#settle()) return;
    this.#reject(error);
    this.#cancel();
  }

  /** Like `fail`, for when the connection is at fault and the reply may be whole. */
  cutShort(error: ModelError): void {
    const reply = this.settled ? undefined : this.#salvage?.();
    if (reply) {
      this.succeed(reply);
      this.#cancel();
    } else this.fail(error);
  }

  /** Timers run before sockets are read, so after a busy spell here the server gets one more turn to be heard. */
  #watchSilence(leftMs: number): void {
    clearTimeout(this.#timer);
    if (!this.settled)
      this.#timer = setTimeout(() => setImmediate(() => this.#checkSilence()), Math.min(leftMs, longestTimerMs));
  }

  #checkSilence(): void {
    const allowedMs = this.#allowedMs;
    const leftMs = this.#heardAt + allowedMs - performance.now();
    const problem = `${this.#model} sent nothing for ${allowedMs} ms. If it is only slow, raise stallTimeoutMs.`;
    if (leftMs > 0) this.#watchSilence(Math.ceil(leftMs));
    else this.cutShort(new ModelError("stalled", problem));
  }

  #cancel(): void {
    for (const cancel of this.#cancels) cancel();
  }

  #settle(): boolean {
    if (this.settled) return false;
    this.settled = true;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#unwatch();
    return true;
  }
}
