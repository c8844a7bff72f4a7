// Compiled, and never run.
import { generateText, type LanguageModel, streamText, ToolLoopAgent, type ToolSet, tool } from "ai";
import type { Legate } from "legate";
import { z } from "zod";

export async function takenAsItIs(host: Legate, model: LanguageModel): Promise<unknown[]> {
  const tools = host.toolsFor({ sessionId: "s" });
  const clock = tool({ inputSchema: z.object({}), execute: () => Date.now() });
  return [
    tools satisfies ToolSet,
    await generateText({ model, tools, prompt: "" }),
    streamText({ model, tools: { ...tools, clock }, prompt: "" }),
    new ToolLoopAgent({ model, tools }),
    // @ts-expect-error: a session's id is text
    host.toolsFor({ sessionId: 1 }),
  ];
}
