import { isStepCount, type LanguageModel, ToolLoopAgent, type ToolSet, tool } from "ai";
import { z } from "zod";
import { LOOKUP, readPage, SUPERVISOR, WORKER } from "../scenario.ts";
import { lookupInput } from "./lookup-input.ts";
import type { Team, TeamOptions } from "./team.ts";

/**
 * A tool whose `execute` calls another agent, as in the AI SDK's guide to subagents. For streams that guide also builds
 * a UI message from every delta, which no other contender is asked to do, so the text stream is read directly.
 */
export function aiSdkTeam({ streamed, maxSteps }: TeamOptions, model: LanguageModel): Team {
  let onText: (delta: string) => void;

  function agent(instructions: string, tools: ToolSet): (prompt: string, signal?: AbortSignal) => Promise<string> {
    const loop = new ToolLoopAgent({ model, instructions, tools, stopWhen: isStepCount(maxSteps) });
    return async (prompt, abortSignal) => {
      if (!streamed) return (await loop.generate({ prompt, abortSignal })).text;
      const result = await loop.stream({ prompt, abortSignal });
      for await (const delta of result.textStream) onText(delta);
      return result.text;
    };
  }

  const worker = agent(WORKER.instructions, {
    [LOOKUP.name]: tool({
      description: LOOKUP.description,
      inputSchema: lookupInput,
      execute: async ({ page }) => readPage(page),
    }),
  });
  const supervisor = agent(SUPERVISOR.instructions, {
    [WORKER.name]: tool({
      description: WORKER.description,
      inputSchema: z.object({ task: z.string() }),
      execute: ({ task }, { abortSignal }) => worker(task, abortSignal),
    }),
  });

  return (signal, listener) => {
    onText = listener;
    return supervisor(SUPERVISOR.prompt, signal);
  };
}
