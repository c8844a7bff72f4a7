// All that a client is told of a failure. An error's own words may hold a key, a path or an address, so they stay here.
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { LegateError } from "../core/errors.ts";
import type { Outcome } from "../core/run.ts";
import type { Service } from "./service.ts";

/** An error whose words are meant for the client. */
export function refuse(status: ContentfulStatusCode, message: string): HTTPException {
  return new HTTPException(status, { message });
}

/** Ends a stream that nobody reads any more. */
export const gone = refuse(400, "The client has gone.");

export function forClient({ report }: Service, error: unknown): HTTPException {
  if (error instanceof HTTPException) return error;
  if (LegateError.is(error, "disposed")) return refuse(503, "The server is shutting down. Try again.");
  report(error);
  return refuse(500, "The server failed. Try again later.");
}

/** Why a turn has no answer, if it has none and nobody stopped it. */
export function failureOf({ status, stopReason }: Partial<Pick<Outcome, "status" | "stopReason">>): string | undefined {
  if (stopReason === "aborted") return undefined;
  if (stopReason === "budget") return "The budget for this answer is spent.";
  return status === "error" ? `The answer could not be finished (${stopReason}).` : undefined;
}
