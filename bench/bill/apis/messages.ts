import { anthropicEvents, anthropicMessage } from "../../src/server/anthropic.ts";
import type { Block, Tokens } from "../cache.ts";
import { type Api, callText } from "./api.ts";

type Content = string | Part[];
type Part = { cache_control?: object } & (
  | { type: "text"; text: string }
  | { type: "tool_use"; name: string; input: unknown }
  | { type: "tool_result"; content: Content }
);

interface Body {
  cache_control?: object;
  tool_choice?: object;
  tools?: { cache_control?: object; name: string; description?: string; input_schema: object }[];
  system?: Content;
  messages: { role: "user" | "assistant"; content: Content }[];
}

const mostMarkers = 4;

function blocksIn(kind: Block["kind"], content: Content = []): Block[] {
  if (typeof content === "string") return [{ kind, text: content }];
  return content.map((part) => {
    const marked = part.cache_control !== undefined;
    if (part.type === "text") return { kind, text: part.text, marked };
    if (part.type === "tool_use") return { kind: "call", text: callText(part.name, part.input), marked };
    const texts = blocksIn("result", part.content).map(({ text }) => text);
    return { kind: "result", text: texts.join(""), marked };
  });
}

const usageOf = ({ uncached, written, read, output }: Tokens): object => ({
  input_tokens: uncached,
  cache_creation_input_tokens: written,
  cache_read_input_tokens: read,
  output_tokens: output,
});

export const messages: Api<Body> = {
  label: "Anthropic",
  modelId: "claude-sonnet-4-6",
  rules: { leastTokens: 1024, lookBack: 20, writePrice: 1.25 },

  blocksOf({ tools = [], system, tool_choice = { type: "auto" }, messages, cache_control }) {
    const blocks: Block[] = [
      ...tools.map(({ name, description, input_schema, cache_control }): Block => {
        return { kind: "tools", text: JSON.stringify({ name, description, input_schema }), marked: !!cache_control };
      }),
      ...blocksIn("system", system),
      { kind: "setting", text: JSON.stringify(tool_choice) },
      ...messages.flatMap(({ role, content }) => blocksIn(role, content)),
    ];
    if (cache_control) (blocks.at(-1) as Block).marked = true;
    if (blocks.filter(({ marked }) => marked).length > mostMarkers) throw new Error("There are over four markers.");
    return blocks;
  },
  whole: (reply, id, tokens) => anthropicMessage(reply, id, usageOf(tokens)),
  events: (reply, id, tokens) => anthropicEvents(reply, id, usageOf(tokens)),
};
