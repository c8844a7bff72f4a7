// What is read of a request from `useChat`. The history, and any setting that comes with it, are the server's own affair.
import type { InputPart } from "../../content/types.ts";
import type { ApprovalDecision } from "../../core/events.ts";
import { isRecord, parseJson, textOf } from "../../core/json.ts";
import { limits } from "../../core/limits.ts";
import { refuse } from "../errors.ts";
import { type ClientMessage, clientId } from "../send.ts";
import type { UiPart } from "./ui-parts.ts";

export interface NewMessage {
  chatId: string;
  message: ClientMessage;
}

/** A person has answered requests, and their client goes on with the message `turnId`, of which it holds `held`. */
export interface Answers {
  chatId: string;
  turnId: string;
  held: UiPart[];
  approvals: Map<unknown, ApprovalDecision>;
  questions: Map<unknown, string>;
}

export function readRequest(text: string): NewMessage | Answers {
  const body = parseJson(text);
  if (!isRecord(body)) throw refuse(400, "The body must be a JSON object.");
  const chatId = clientId(body.id, "The chat's id");
  const messages = (Array.isArray(body.messages) ? body.messages : [body.message]).filter(isRecord);
  const named = messages.find(({ id }) => id !== undefined && id === body.messageId);
  const message = named ?? messages.at(-1);
  if (message?.role !== "user" && message?.role !== "assistant")
    throw refuse(400, "The last of `messages` must be the user's, or one whose requests they have answered.");
  const id = clientId(message.id, "A message's id");
  if (message.role === "user") return { chatId, message: { id, input: partsOf(message).flatMap(inputOf) } };
  return { chatId, turnId: id, held: partsOf(message), ...answersIn(messages.flatMap(partsOf)) };
}

function partsOf({ parts }: Record<string, unknown>): UiPart[] {
  return Array.isArray(parts) ? (parts.filter(isRecord) as UiPart[]) : [];
}

function inputOf({ type, text, url, mediaType, filename }: UiPart): InputPart[] {
  if (type === "text" && typeof text === "string") return [{ type, text }];
  if (type !== "file") return [];
  if (typeof url !== "string" || !url.startsWith("data:"))
    throw refuse(400, "A file must come as a data: URL. The server fetches no other.");
  const optional = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
  return [{ type, data: url, mediaType: optional(mediaType), filename: optional(filename) }];
}

function answersIn(parts: UiPart[]): Pick<Answers, "approvals" | "questions"> {
  const approvals: Answers["approvals"] = new Map();
  const questions: Answers["questions"] = new Map();
  for (const { type, state, approval, toolCallId, output } of parts) {
    if (state === "approval-responded" && isRecord(approval)) {
      const reason = approval.reason ? wordsOf(approval.reason) : undefined;
      approvals.set(approval.id, { approved: approval.approved === true, reason });
    } else if (type === "tool-ask_user" && state === "output-available") questions.set(toolCallId, wordsOf(output));
  }
  return { approvals, questions };
}

function wordsOf(answer: unknown): string {
  const text = textOf(answer);
  if (text.length > limits.taskChars) throw refuse(413, `An answer may have ${limits.taskChars} characters.`);
  return text;
}
