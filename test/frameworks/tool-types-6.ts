// Compiled, and never run.
import { anthropic } from "@ai-sdk/anthropic";
import * as ai from "ai";
import type { Legate } from "legate";
import { expectTypeOf } from "vitest";
import { z } from "zod";

export function registeredAsTheyAre(host: Legate, set: ai.ToolSet): void {
  const inputSchema = z.object({ city: z.string() });
  const weather = ai.tool({
    inputSchema,
    needsApproval: async ({ city }, { messages }) => city === "Oslo" && messages.length > 0,
    execute: async ({ city }, { toolCallId }) => ({ city, toolCallId }),
    toModelOutput: ({ output }) => ({ type: "text", value: output.city }),
  });
  host.registerTool("weather", weather);
  host.registerTool("safe", { ...weather, idempotent: true });
  host.registerTool("inline", ai.tool({ inputSchema, execute: ({ city }) => expectTypeOf(city).toBeString() }));
  host.registerTools(set);
  host.registerTools({
    weather,
    json: ai.tool({ inputSchema: ai.jsonSchema<{ n: number }>({}), execute: ({ n }) => expectTypeOf(n).toBeNumber() }),
    dynamic: ai.dynamicTool({ inputSchema, execute: (input) => input }),
    stream: ai.tool({
      inputSchema: ai.zodSchema(inputSchema),
      async *execute({ city }) {
        yield city.length;
      },
    }),
    hosted: anthropic.tools.webSearch_20250305(),
    ours: {
      description: "Ours.",
      inputSchema: ai.jsonSchema<{ n: number }>({}),
      execute: ({ n }) => expectTypeOf(n).toBeNumber(),
    },
  });
  host.registerTool("wrong", {
    description: "Ours.",
    inputSchema: ai.jsonSchema<{ n: number }>({}),
    // @ts-expect-error The schema says otherwise.
    execute: ({ n }: { n: string }) => n,
  });
  host.toolsFor() satisfies ai.ToolSet;
}

export function sentAsTheyAre(host: Legate, input: ai.UserContent, messages: ai.ModelMessage[]): void {
  host.generate({ input, messages });
  // @ts-expect-error A text part has text.
  host.generate({ input: [{ type: "text" }] });
}
