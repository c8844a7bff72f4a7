import { expect, test } from "vitest";
import { awkwardTools } from "../support/awkward-schemas.ts";
import { ask, failure, resolverOf } from "../support/loopback.ts";
import { png } from "../support/sample-files.ts";
import { toolCall } from "./scripted-model.ts";
import { hasLlamaServer, startLlamaServer } from "./server.ts";

test.runIf(hasLlamaServer)(
  "llama-server builds a grammar from any schema, and its model is told of an image",
  async () => {
    const server = await startLlamaServer([
      { when: "not shown", say: ["I cannot see it."] },
      { when: "Hello", say: [toolCall("anything", { value: "a" })] },
    ]);
    const model = resolverOf({ providers: { llama: { baseURL: server.baseURL } } }).resolve("llama/m");
    const { message } = await ask(model, { tools: awkwardTools, maxOutputTokens: 30 });
    expect(server.logged(/grammar|schema/i)).toEqual([]);
    expect(message.toolCalls).toMatchObject([{ name: "anything", arguments: expect.stringContaining('"a"') }]);

    const content = [{ type: "file", id: "i", mediaType: "image/png", bytes: png.length }] as const;
    const request = { messages: [{ role: "user", content }] as const, readFile: async () => png.toString("base64") };
    expect((await failure(ask(model, request))).fault).toBe("adapted");
    expect((await ask(model, request)).message.text).toBe("I cannot see it.");
  },
);
