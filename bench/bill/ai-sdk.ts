import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogle } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { isStepCount, type LanguageModel, ToolLoopAgent, type ToolSet, tool } from "ai";
import { z } from "zod";
import { type ApiName, apis } from "./apis/index.ts";
import { agents, type Contender, tools, toolsOf, words } from "./job.ts";

type Provider = (settings: { baseURL: string; apiKey: string }) => (modelId: string) => LanguageModel;

const providers: Record<ApiName, Provider> = {
  messages: createAnthropic,
  responses: createOpenAI,
  gemini: createGoogle,
};
const cacheControl = { type: "ephemeral" };
const marker = { anthropic: { cacheControl }, openai: { promptCacheBreakpoint: { mode: "explicit" } } };

/**
 * A tool whose `execute` calls another agent, as in the AI SDK's guide to subagents. The instructions carry a cache
 * marker. With `marksLatest` so does the latest message, which OpenAI does by itself.
 */
export function aiSdk({ marksLatest }: { marksLatest: boolean }): Contender {
  return async (job, baseURL) => {
    const model = providers[job.api]({ baseURL, apiKey: "unused" })(apis[job.api].modelId);
    const providerOptions = {
      anthropic: marksLatest ? { cacheControl } : {},
      openai: { store: false, promptCacheOptions: { mode: marksLatest ? "implicit" : "explicit" } },
    };

    function agent(content: string, tools: ToolSet): (prompt: string) => Promise<string> {
      const instructions = { role: "system", content, providerOptions: marker } as const;
      const loop = new ToolLoopAgent({ model, instructions, tools, providerOptions, stopWhen: isStepCount(50) });
      return async (prompt) => (await loop.generate({ prompt })).text;
    }
    const toolFor = (description: string, field: string, run: (value: string) => unknown) =>
      tool({
        description,
        inputSchema: z.object({ [field]: z.string() }),
        execute: (input) => run(input[field] as string),
      });

    const own = Object.fromEntries(
      toolsOf(job).map((name) => [name, toolFor(tools[name].description, tools[name].field, tools[name].run)]),
    );
    const worker = toolFor(agents.worker.description, "task", agent(words.instructions(job), own));
    const lead = toolFor(agents.lead.description, "task", agent(agents.lead.instructions, { worker }));
    const offered: ToolSet = job.leads > 0 ? { lead } : { worker, ...(own.read_page && { read_page: own.read_page }) };
    const supervisor = agent(agents.supervisor.instructions, offered);
    return { run: () => supervisor(words.prompt) };
  };
}
