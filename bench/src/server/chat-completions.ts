import { MODEL_ID } from "../scenario.ts";
import { deltasOf, INPUT_TOKENS, OUTPUT_TOKENS, type Reply, type Wire } from "./wire.ts";

const usage = {
  prompt_tokens: INPUT_TOKENS,
  completion_tokens: OUTPUT_TOKENS,
  total_tokens: INPUT_TOKENS + OUTPUT_TOKENS,
};

function completion(id: string, object: string, fields: object): string {
  return JSON.stringify({ id, object, created: 1_700_000_000, model: MODEL_ID, ...fields });
}

function finishReason(reply: Reply): string {
  return "text" in reply ? "stop" : "tool_calls";
}

function messageOf(reply: Reply): object {
  if ("text" in reply) return { role: "assistant", content: reply.text };
  const calls = reply.calls.map(({ id, name, input }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  return { role: "assistant", content: null, tool_calls: calls };
}

function messageDeltas(reply: Reply): object[] {
  if ("text" in reply) return deltasOf(reply.text).map((content) => ({ content }));
  return reply.calls.flatMap(({ id, name, input }, index) => [
    { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] },
    { tool_calls: [{ index, function: { arguments: JSON.stringify(input) } }] },
  ]);
}

export const chatCompletions: Wire = {
  whole(reply, id) {
    const choice = { index: 0, message: messageOf(reply), finish_reason: finishReason(reply) };
    return completion(id, "chat.completion", { choices: [choice], usage });
  },

  events(reply, id) {
    const event = (fields: object): string => `data: ${completion(id, "chat.completion.chunk", fields)}\n\n`;
    const choice = (delta: object, reason: string | null = null): string =>
      event({ choices: [{ index: 0, delta, finish_reason: reason }] });
    return [
      choice({ role: "assistant", content: "" }),
      ...messageDeltas(reply).map((delta) => choice(delta)),
      choice({}, finishReason(reply)),
      event({ choices: [], usage }),
      "data: [DONE]\n\n",
    ];
  },
};
