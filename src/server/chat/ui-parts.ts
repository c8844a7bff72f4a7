// The AI SDK's UI messages, which `useChat` holds.
import type { RunSpec } from "../../core/run.ts";
import { type Call, isAsking, isQuestion, type ReplyPart, standingText } from "../replies/parts.ts";
import { dataUrlOf } from "../replies/reader.ts";
import type { Reply } from "../replies/reply.ts";
import { messageIdOf } from "../send.ts";
import type { Ports } from "../service.ts";

/** A part of a message, or a chunk of its stream. */
export type UiPart = { type: string } & Record<string, unknown>;

export interface UiMessage {
  id: string;
  role: "user" | "assistant";
  metadata?: object;
  parts: UiPart[];
}

export async function userMessageOf(ports: Ports, runId: string, spec: RunSpec): Promise<UiMessage> {
  const parts = (spec.input ?? [{ type: "text", text: spec.task }]).map(async (part) =>
    part.type === "text"
      ? { ...part }
      : { type: "file", mediaType: part.mediaType, filename: part.name, url: await dataUrlOf(ports, part) },
  );
  return { id: messageIdOf(spec, runId), role: "user", parts: await Promise.all(parts) };
}

export function assistantMessageOf(reply: Reply): UiMessage {
  const parts: UiPart[] = [];
  let step: number | undefined;
  reply.showRequests();
  for (const part of reply.parts) {
    if ("text" in part && standingText(part) === "") continue;
    if ((part.step ?? step) !== step) parts.push({ type: "step-start" });
    step = part.step ?? step;
    parts.push(uiPartOf(part));
  }
  return { id: reply.id, role: "assistant", metadata: metadataOf(reply), parts };
}

export function metadataOf({ outcome }: Reply): object | undefined {
  return outcome && { stopReason: outcome.stopReason };
}

export function uiPartOf(part: ReplyPart): UiPart {
  switch (part.kind) {
    case "call":
      return toolPartOf(part);
    case "worker":
      return { type: "data-worker", id: part.id, data: part.progress };
    case "steering":
      return { type: "data-steering", id: part.id, data: { text: part.message } };
    case "file":
      return { type: "file", mediaType: part.file.mediaType, url: part.url };
    case "source": {
      const { id, sourceType, ...source } = part.source;
      return { ...source, type: `source-${sourceType}`, sourceId: id };
    }
    default:
      return { type: part.kind, text: part.text, state: part.isDone ? "done" : "streaming" };
  }
}

/** The AI SDK's place for what an approver should know. */
export function descriptorOf({ request }: Call): { note: string } | undefined {
  return request && !isQuestion(request) && request.note ? { note: request.note } : undefined;
}

/** An open question is the one kind of call whose output comes from the client. */
function toolPartOf(call: Call): UiPart {
  const { id, name, input, request, decision, ending } = call;
  const isClients = isQuestion(request) && !ending;
  const part = { type: `tool-${name}`, toolCallId: id, input, providerExecuted: !isClients || undefined };
  const approval =
    request && !isQuestion(request) ? { id: request.id, descriptor: descriptorOf(call), ...decision } : undefined;
  if (approval && isAsking(call)) return { ...part, state: "approval-requested", approval };
  if (!ending) return { ...part, state: "input-available" };
  if ("denied" in ending) return { ...part, state: "output-denied", approval };
  const state = "output" in ending ? "output-available" : "output-error";
  return { ...part, state, ...ending, approval: decision && approval };
}
