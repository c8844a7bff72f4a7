import type { Reply } from "../../src/server/wire.ts";
import type { Block, Tokens } from "../cache.ts";
import { type Api, callText } from "./api.ts";

interface Part {
  text?: string;
  functionCall?: { name: string; args: unknown };
  functionResponse?: { response: { content: unknown } };
}

interface Body {
  systemInstruction?: { parts: Part[] };
  tools?: { functionDeclarations: object[] }[];
  contents: { role: "user" | "model"; parts: Part[] }[];
}

function blockOf(kind: Block["kind"], { text = "", functionCall, functionResponse }: Part): Block {
  if (functionCall) return { kind: "call", text: callText(functionCall.name, functionCall.args) };
  if (!functionResponse) return { kind, text };
  const { content } = functionResponse.response;
  return { kind: "result", text: typeof content === "string" ? content : JSON.stringify(content) };
}

const candidate = (parts: object[], finishReason?: string) => [{ content: { role: "model", parts }, finishReason }];

function whole(reply: Reply, _id: string, { uncached, written, read, output }: Tokens): object {
  const parts =
    "text" in reply
      ? [reply]
      : reply.calls.map(({ name, input }) => ({ functionCall: { name, args: input }, thoughtSignature: "c2NyaXB0" }));
  const promptTokenCount = uncached + written + read;
  const usageMetadata = { promptTokenCount, cachedContentTokenCount: read, candidatesTokenCount: output };
  return { candidates: candidate(parts, "STOP"), usageMetadata };
}

/** Gemini's implicit cache takes no markers. Here it serves any run of whole parts that an earlier prompt began with. */
export const gemini: Api<Body> = {
  label: "Gemini",
  modelId: "gemini-3.1-pro-preview",
  rules: { leastTokens: 4096, lookBack: Infinity, writePrice: 1 },

  blocksOf: ({ systemInstruction, tools = [], contents }) =>
    [
      ...(systemInstruction?.parts ?? []).map((part) => blockOf("system", part)),
      ...tools.map((tool): Block => ({ kind: "tools", text: JSON.stringify(tool.functionDeclarations) })),
      ...contents.flatMap(({ role, parts }) =>
        parts.map((part) => blockOf(role === "user" ? role : "assistant", part)),
      ),
    ].map((block) => ({ ...block, marked: true })),
  whole,
  events: (reply, id, tokens) =>
    [{ candidates: candidate([{ text: "" }]) }, whole(reply, id, tokens)].map(
      (chunk) => `data: ${JSON.stringify(chunk)}\n\n`,
    ),
};
