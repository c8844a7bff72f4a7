import { MODEL_ID } from "../scenario.ts";
import { deltasOf, event, INPUT_TOKENS, OUTPUT_TOKENS, type Reply, type Wire } from "./wire.ts";

const usualUsage = { input_tokens: INPUT_TOKENS, output_tokens: OUTPUT_TOKENS };

function message(id: string, content: object[], reason: string | null, usage: object): object {
  return { id, type: "message", role: "assistant", model: MODEL_ID, content, stop_reason: reason, usage };
}

function stopReason(reply: Reply): string {
  return "text" in reply ? "end_turn" : "tool_use";
}

function block(index: number, start: object, deltas: object[]): string[] {
  return [
    event("content_block_start", { index, content_block: start }),
    ...deltas.map((delta) => event("content_block_delta", { index, delta })),
    event("content_block_stop", { index }),
  ];
}

function blockEvents(reply: Reply): string[] {
  if ("text" in reply) {
    const deltas = deltasOf(reply.text).map((text) => ({ type: "text_delta", text }));
    return block(0, { type: "text", text: "" }, deltas);
  }
  return reply.calls.flatMap(({ id, name, input }, index) =>
    block(index, { type: "tool_use", id, name, input: {} }, [
      { type: "input_json_delta", partial_json: JSON.stringify(input) },
    ]),
  );
}

export function anthropicMessage(reply: Reply, id: string, usage: object): object {
  const content =
    "text" in reply ? [{ type: "text", ...reply }] : reply.calls.map((call) => ({ type: "tool_use", ...call }));
  return message(id, content, stopReason(reply), usage);
}

export function anthropicEvents(reply: Reply, id: string, usage: object): string[] {
  return [
    event("message_start", { message: message(id, [], null, usage) }),
    ...blockEvents(reply),
    event("message_delta", { delta: { stop_reason: stopReason(reply), stop_sequence: null }, usage }),
    event("message_stop"),
  ];
}

export const anthropic: Wire = {
  whole: (reply, id) => JSON.stringify(anthropicMessage(reply, id, usualUsage)),
  events: (reply, id) => anthropicEvents(reply, id, usualUsage),
};
