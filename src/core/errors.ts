import { inspect } from "node:util";

/** The reasons for an expected "no". A model gets them as a tool result, host code as a `LegateError`. */
export type RefusalCode =
  | "depth-limit"
  | "open-handle"
  | "turn-cap"
  | "pool-timeout"
  | "failed"
  | "budget"
  | "claimed"
  | "stale-read"
  | "denied"
  | "not-allowed"
  | "not-found"
  | "invalid-input";

/** What a `LegateError` is about: a refusal, a failing provider or store, or a host that is gone. */
export type ErrorCode = RefusalCode | "provider-error" | "store-error" | "disposed";

/** A "no" as a value: what a tool may return, and what `executeTool` gives in place of throwing. */
export interface Refusal {
  isError: true;
  code: RefusalCode;
  /** The reason, and the next step to take. */
  error: string;
}

const brand = Symbol.for("legate.error");

/** Every error that Legate throws on purpose. Its message names the cause and the mend. */
export class LegateError extends Error {
  override readonly name: string = "LegateError";
  readonly code: ErrorCode;
  /** The run that the error ended, if it ended one. */
  readonly runId?: string;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown; runId?: string }) {
    super(message, options);
    this.code = code;
    if (options?.runId) this.runId = options.runId;
  }

  get [brand](): true {
    return true;
  }

  /** Like `instanceof`, but also true for errors from a second installed copy of the package. */
  static is(error: unknown, code?: ErrorCode): error is LegateError {
    return error instanceof Error && brand in error && (!code || (error as LegateError).code === code);
  }
}

export function disposedError(): LegateError {
  return new LegateError("disposed", "This host has been disposed, and takes no more work. Make a new one.");
}

export function refusal(code: RefusalCode, error: string): Refusal {
  return { isError: true, code, error };
}

/** Tells a refusal from a tool's own value. */
export function isRefusal(value: unknown): value is Refusal {
  return typeof value === "object" && value !== null && (value as Refusal).isError === true;
}

/** Words for anything that was thrown, error or not. */
export function messageOf(thrown: unknown): string {
  const words = thrown instanceof Error ? thrown.message || thrown.name : thrown;
  return typeof words === "string" ? words : inspect(words, { breakLength: Infinity });
}
