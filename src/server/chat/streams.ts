import { LegateError } from "../../core/errors.ts";
import { wake } from "../../runs/turns/wake.ts";
import { failureOf, forClient, gone } from "../errors.ts";
import type { ReplyReader } from "../replies/reader.ts";
import type { Reply } from "../replies/reply.ts";
import { reportFailedTurn, type Service } from "../service.ts";
import { eventStream, eventsText } from "../sse.ts";
import type { UiPart } from "./ui-parts.ts";
import { MessageWriter } from "./writer.ts";

type Chunks = AsyncGenerator<UiPart[], void>;

/** One message, until its turn ends or waits for a person. `useChat` sends no answer while a stream is open. */
export async function* oneReply(reader: ReplyReader, reply: Reply, held?: UiPart[]): Chunks {
  const writer = new MessageWriter(reply, held);
  for await (const _ of reader.follow(reply)) yield writer.take();
  yield ending(writer);
}

/**
 * Each message that is under way, and those that late workers go on to begin. A resuming client rebuilds a message
 * whenever the stream turns to another, so each such turn gives that message whole.
 */
export async function* everyReply(service: Service, sessionId: string, reader: ReplyReader): Chunks {
  const asked = new Set([...reader.replies.values()].flatMap((reply) => reply.asking));
  let writer: MessageWriter | undefined;
  for (let isLast = false; ; ) {
    const replies = [...reader.replies.values()];
    for (const reply of replies) {
      if (isLast) reply.showRequests();
      if (reply.changed.size === 0) continue;
      if (writer?.reply !== reply) {
        if (writer?.reply.outcome) yield writer.finish();
        writer = new MessageWriter(reply);
      }
      yield writer.take();
    }
    if (isLast) break;
    // The stream ends when nothing is at work, or when only a request that is new to the client holds things up.
    const isBusy = replies.some((reply) => !reply.waits && (!reply.isOver || reply.hasWorkers));
    const isSilent = replies.every((reply) => reply.waits || reply.outcome);
    const asksAnew = isSilent && replies.some((reply) => reply.waits && reply.asking.some((call) => !asked.has(call)));
    if (asksAnew) await reader.readOn(true);
    // The turn that a worker's landing begins is not in the store at the same moment.
    else if (!isBusy) await wake(service.ports, sessionId);
    isLast = asksAnew || (!(await reader.readOn(!isBusy)) && !isBusy);
  }
  const last = [...reader.replies.values()].at(-1);
  if (last && (!writer || last.parts.size === 0)) writer = new MessageWriter(last);
  // Its turn may have been recovered or woken, and then no request awaits its result.
  if (last?.outcome?.error && !service.reported.has(last.id))
    reportFailedTurn(service, last.id, new LegateError("provider-error", last.outcome.error, { runId: last.id }));
  if (writer) yield ending(writer);
}

function ending(writer: MessageWriter): UiPart[] {
  const { outcome } = writer.reply;
  const errorText = outcome && failureOf(outcome);
  return errorText ? [...writer.finish(), { type: "error", errorText }] : writer.finish();
}

export function respond(service: Service, reader: ReplyReader, chunks: Chunks): Response {
  async function* pieces(): AsyncGenerator<string, void> {
    try {
      for await (const some of chunks) yield eventsText(some);
    } catch (error) {
      yield eventsText([{ type: "error", errorText: forClient(service, error).message }]);
    }
    yield "data: [DONE]\n\n";
  }
  return eventStream(pieces(), () => reader.stop(gone), { "x-vercel-ai-ui-message-stream": "v1" });
}
