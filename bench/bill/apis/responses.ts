import { event, type Reply } from "../../src/server/wire.ts";
import type { Block, Tokens } from "../cache.ts";
import { type Api, callText } from "./api.ts";

type Content = string | { text: string; prompt_cache_breakpoint?: object }[];
type Item =
  | { type?: "message"; role: "system" | "developer" | "user" | "assistant"; content: Content }
  | { type: "function_call"; name: string; arguments: string }
  | { type: "function_call_output"; output: Content };

interface Body {
  prompt_cache_key?: string;
  prompt_cache_options?: { mode?: "implicit" | "explicit" };
  tools?: { name: string; description?: string; parameters: object }[];
  instructions?: string;
  input: Item[];
}

const modelId = "gpt-5.6";
const mostWrites = 4;

function blocksIn(kind: Block["kind"], content: Content): Block[] {
  if (typeof content === "string") return [{ kind, text: content }];
  return content.map(({ text, prompt_cache_breakpoint }) => ({ kind, text, marked: !!prompt_cache_breakpoint }));
}

function blocksOfItem(item: Item): Block[] {
  if (item.type === "function_call") return [{ kind: "call", text: callText(item.name, JSON.parse(item.arguments)) }];
  if (item.type === "function_call_output") return blocksIn("result", item.output);
  return blocksIn(item.role === "developer" ? "system" : item.role, item.content);
}

function itemsOf(reply: Reply, id: string) {
  if ("text" in reply) {
    const content = [{ type: "output_text", text: reply.text, annotations: [] }];
    return [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content }];
  }
  return reply.calls.map(({ id, name, input }) => {
    return {
      type: "function_call",
      id: `fc_${id}`,
      call_id: id,
      name,
      arguments: JSON.stringify(input),
      status: "completed",
    };
  });
}

function whole(reply: Reply, id: string, { uncached, written, read, output }: Tokens): object {
  const usage = {
    input_tokens: uncached + written + read,
    input_tokens_details: { cached_tokens: read, cache_write_tokens: written },
    output_tokens: output,
  };
  return { id, created_at: 1, model: modelId, status: "completed", output: itemsOf(reply, id), usage };
}

/** OpenAI's Responses API, with the cache of GPT-5.6 and later. */
export const responses: Api<Body> = {
  label: "OpenAI",
  modelId,
  rules: { leastTokens: 1024, lookBack: Infinity, writePrice: 1.25 },

  blocksOf({ prompt_cache_key = "", prompt_cache_options, tools = [], instructions, input }) {
    const blocks: Block[] = [
      { kind: "setting", text: prompt_cache_key },
      ...tools.map(({ name, description, parameters }): Block => {
        return { kind: "tools", text: JSON.stringify({ name, description, parameters }) };
      }),
      ...blocksIn("system", instructions ?? []),
      ...input.flatMap(blocksOfItem),
    ];
    if (prompt_cache_options?.mode !== "explicit") (blocks.at(-1) as Block).marked = true;
    for (const block of blocks.filter(({ marked }) => marked).slice(0, -mostWrites)) block.marked = false;
    return blocks;
  },
  whole,
  events: (reply, id, tokens) => [
    event("response.created", { response: { id, created_at: 1, model: modelId } }),
    ...itemsOf(reply, id).flatMap((item, output_index) => [
      event("response.output_item.added", { output_index, item }),
      ...("text" in reply ? [event("response.output_text.delta", { item_id: item.id, delta: reply.text })] : []),
      event("response.output_item.done", { output_index, item }),
    ]),
    event("response.completed", { response: whole(reply, id, tokens) }),
  ],
};
