// Between A2A's messages and a turn. What goes out is in the protocol's JSON form, which the SDK then reads.
import type { Message } from "@a2a-js/sdk";
import type { InputPart } from "../../content/types.ts";
import type { ApprovalDecision } from "../../core/events.ts";
import type { StopReason } from "../../core/run.ts";
import { wordsIn } from "../../remote/words.ts";
import { failureOf, refuse } from "../errors.ts";
import { type Call, isQuestion } from "../replies/parts.ts";
import type { Reply } from "../replies/reply.ts";

export interface TaskIds {
  taskId: string;
  contextId: string;
}

export function inputOf({ parts }: Message): InputPart[] {
  return parts.map(({ content, mediaType, filename }) => {
    if (content?.$case === "url") throw refuse(400, "A file must come as bytes. The server fetches no URL.");
    if (content?.$case === "raw") return { type: "file", data: content.value, mediaType, filename };
    return { type: "text", text: content?.$case === "data" ? JSON.stringify(content.value) : (content?.value ?? "") };
  });
}

/** Words may be the calling model's, so only data approves. Words deny, and are the reason. */
export function decisionIn({ parts }: Message, { request }: Call): ApprovalDecision {
  const words = wordsIn(parts).trim();
  if (!words) throw refuse(400, "The answer is empty.");
  if (isQuestion(request)) return { approved: true, reason: words };
  const [yes] = parts.flatMap(({ content }) =>
    content?.$case === "data" && content.value?.approved === true ? [content.value] : [],
  );
  if (!yes) return { approved: false, reason: words };
  // The request that the client read may have been decided since, and another have taken its place.
  if (yes.id !== request?.id)
    throw refuse(400, "An approval needs the id of the request that is open now. Get the task again.");
  return { approved: true };
}

export function stateOf(ended: StopReason | undefined, waits: boolean): string {
  if (!ended) return waits ? "TASK_STATE_INPUT_REQUIRED" : "TASK_STATE_WORKING";
  if (ended === "completed") return "TASK_STATE_COMPLETED";
  return ended === "aborted" ? "TASK_STATE_CANCELED" : "TASK_STATE_FAILED";
}

export function statusOf(reply: Reply, ids: TaskIds): { state: string; message?: object } {
  const { outcome, waits, asking } = reply;
  const state = stateOf(outcome?.stopReason, waits);
  const says = (id: string | undefined, text: string): object => ({
    ...ids,
    messageId: id,
    role: "ROLE_AGENT",
    parts: [{ text }],
  });
  if (outcome && state === "TASK_STATE_FAILED") {
    const why = failureOf(outcome) ?? `The answer is incomplete (${outcome.stopReason}).`;
    return { state, message: says(`${reply.id}.end`, why) };
  }
  const [asked] = asking;
  return { state, message: asked && waits && !outcome ? says(asked.request?.id, promptOf(asked)) : undefined };
}

function promptOf({ request, name, input }: Call): string {
  if (!isQuestion(request))
    return `A call of ${name} needs approval: ${JSON.stringify(input)}\nA person must decide. The data part ${JSON.stringify({ approved: true, id: request?.id })} approves, and any text denies.`;
  return request.question + (request.choices ? `\nChoices: ${request.choices.join(", ")}` : "");
}

/** The answer, or until there is one, the turn's latest words. */
export function answerOf({ outcome, parts }: Reply): string {
  if (outcome?.stopReason === "completed") return outcome.content;
  const latest = [...parts].findLast((part) => part.kind === "text" && part.text !== "");
  return latest?.kind === "text" ? latest.text : "";
}

export function artifactOf(text: string): object {
  return { artifactId: "answer", name: "answer", parts: [{ text }] };
}
