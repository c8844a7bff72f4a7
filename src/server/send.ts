import { partsFrom } from "../content/parts.ts";
import type { InputPart } from "../content/types.ts";
import { isKey } from "../core/checks.ts";
import { LegateError, messageOf } from "../core/errors.ts";
import { limits } from "../core/limits.ts";
import type { RunSpec } from "../core/run.ts";
import { wordsOf } from "../runs/turns/turn-plan.ts";
import type { SessionOptions } from "../sessions/session.ts";
import { refuse } from "./errors.ts";
import { type Client, sessionOptionsFor } from "./options.ts";
import type { ReplyReader } from "./replies/reader.ts";
import { reportFailedTurn, type Service } from "./service.ts";

const longestId = 128;

export interface ClientMessage {
  id: string;
  input: InputPart[];
}

export function clientId(value: unknown, name: string): string {
  if (isKey(value) && value.length <= longestId) return value;
  throw refuse(400, `${name} must be text of 1 to ${longestId} characters.`);
}

/** The id that a client gave the message which began a turn. */
export function messageIdOf({ context }: RunSpec, runId: string): string {
  return typeof context.clientMessageId === "string" ? context.clientMessageId : `${runId}-message`;
}

/** Stores a message, unless its id has been sent before, and gives its turn. `watch` stops a reader if that turn can never end. */
export async function sendMessage(
  service: Service,
  client: Client,
  sessionId: string,
  { id, input }: ClientMessage,
  defaults?: SessionOptions,
): Promise<{ runId: string; watch(reader: ReplyReader): void }> {
  checkInput(input);
  const session = service.host.session(sessionId, {
    ...defaults,
    ...(await sessionOptionsFor(service.options, client)),
  });
  const reply = session.send(input, { key: id, context: { clientMessageId: id } });
  const runId = await reply.runId.catch((error) => {
    if (LegateError.is(error, "pool-timeout"))
      throw refuse(429, "Too many messages are waiting for an answer. Send this one later.");
    if (!LegateError.is(error, "invalid-input") || !error.message.startsWith(`The key "${id}"`)) throw error;
    throw refuse(409, "A message with this id has been sent already, and cannot be changed. Send a new one.");
  });
  return { runId, watch: (reader) => watchTurn(service, runId, reply.result, reader) };
}

/** A provider's failure ends its turn, which readers see. Any other leaves the turn with no last event. */
function watchTurn(service: Service, runId: string, result: Promise<unknown>, reader: ReplyReader): void {
  result.catch((error) =>
    LegateError.is(error, "provider-error") ? reportFailedTurn(service, runId, error) : reader.stop(error),
  );
}

/** Apart from sending, so that the client hears of its own mistakes and of none in the server's settings. */
function checkInput(input: InputPart[]): void {
  const words = wordsOf(input);
  if (words.length > limits.taskChars) throw refuse(413, `A message may have ${limits.taskChars} characters.`);
  if (words.trim() === "" && input.every(({ type }) => type === "text")) throw refuse(400, "The message is empty.");
  try {
    partsFrom(input, "");
  } catch (error) {
    throw LegateError.is(error, "invalid-input") ? refuse(400, messageOf(error)) : error;
  }
}
