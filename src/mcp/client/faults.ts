import { ProtocolError, SdkError, SdkErrorCode, SdkHttpError, SseError } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.ts";
import { secretsIn, withoutSecrets } from "../../core/secrets.ts";
import { oneLine } from "../../core/text.ts";
import { isCommand, type McpServerConfig } from "../config.ts";

export const brokenStream = { code: -32000, message: "the connection broke" };

export function statusOf(error: unknown): number | undefined {
  if (error instanceof SseError) return error.code;
  return error instanceof SdkHttpError ? error.status : undefined;
}

/** Whether the server turned a request away, unread, for a session that it does not know. Many say so with a 400. */
export function isStaleSession(error: unknown): boolean {
  return statusOf(error) === 404 || (statusOf(error) === 400 && /session|not initialized/i.test(messageOf(error)));
}

export function isBroken(error: unknown): boolean {
  if (error instanceof ProtocolError) return error.message.endsWith(brokenStream.message);
  return error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed;
}

export function isTimeout(error: unknown): boolean {
  return error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
}

/** What went wrong, in words. A failed fetch has them only in its cause. */
export function causeOf(error: unknown): string {
  let root = error;
  while (root instanceof Error && root.cause instanceof Error) root = root.cause;
  const words = oneLine(messageOf(root instanceof AggregateError ? root.errors[0] : root), 2000);
  const status = statusOf(error);
  if (status === 401 || status === 403) return `it answered ${status}. Give it a valid token in "headers"`;
  return status ? `it answered ${status} (${oneLine(words, 300)})` : words;
}

/** Servers quote their settings when they fail, and a failure's words go to a model and into the store. */
export function withoutSecretsOf(config: McpServerConfig, text: string): string {
  if (isCommand(config)) return withoutSecrets(text, secretsIn(config.env));
  const headers = Object.values(config.headers ?? {}).map((value) => value.trim().split(" ").at(-1));
  // Any header or parameter may be a credential, whatever it is called.
  return withoutSecrets(text, secretsIn([...headers, ...new URL(config.url).searchParams.values()], "secret"));
}
