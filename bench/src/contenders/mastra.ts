import { Agent } from "@mastra/core/agent";
import type { ChunkType } from "@mastra/core/stream";
import { createTool } from "@mastra/core/tools";
import { API_KEY, LOOKUP, MODEL_ID, readPage, SUPERVISOR, WORKER } from "../scenario.ts";
import { lookupInput } from "./lookup-input.ts";
import type { Team, TeamOptions } from "./team.ts";

/** A subagent's chunks arrive wrapped in its tool call's. */
function textOf(chunk: ChunkType): string {
  if (chunk.type === "tool-output") return textOf(chunk.payload.output as ChunkType);
  return chunk.type === "text-delta" ? chunk.payload.text : "";
}

/** A supervisor with the worker under `agents`. Neither has memory or storage. */
export function createTeam({ baseURL, workers, streamed, maxSteps }: TeamOptions): Team {
  const model = { id: `local/${MODEL_ID}`, url: baseURL, apiKey: API_KEY } as const;
  const lookup = createTool({
    id: LOOKUP.name,
    description: LOOKUP.description,
    inputSchema: lookupInput,
    execute: async ({ page }) => readPage(page),
  });
  const { name, description, instructions } = WORKER;
  const worker = new Agent({
    id: name,
    name,
    description,
    instructions,
    model,
    tools: { [LOOKUP.name]: lookup },
    defaultOptions: { maxSteps },
  });
  const supervisor = new Agent({
    id: "supervisor",
    name: "supervisor",
    instructions: SUPERVISOR.instructions,
    model,
    agents: { [name]: worker },
    defaultOptions: { maxSteps, toolCallConcurrency: workers },
  });

  return async (abortSignal, onText) => {
    if (!streamed) return (await supervisor.generate(SUPERVISOR.prompt, { abortSignal })).text;
    const result = await supervisor.stream(SUPERVISOR.prompt, { abortSignal });
    for await (const chunk of result.fullStream) onText(textOf(chunk));
    return result.text;
  };
}
