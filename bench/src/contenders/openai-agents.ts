import { Agent, OpenAIChatCompletionsModel, Runner, type RunStreamEvent, tool } from "@openai/agents";
import OpenAI from "openai";
import { API_KEY, LOOKUP, MODEL_ID, readPage, SUPERVISOR, WORKER } from "../scenario.ts";
import { lookupInput } from "./lookup-input.ts";
import type { Team, TeamOptions } from "./team.ts";

/** `agent.asTool()`, whose `onStream` makes the nested run stream. */
export function createTeam({ baseURL, streamed, maxSteps }: TeamOptions): Team {
  let onText: (delta: string) => void;

  function hear(event: RunStreamEvent): void {
    if (event.type === "raw_model_stream_event" && event.data.type === "output_text_delta") onText(event.data.delta);
  }

  const model = new OpenAIChatCompletionsModel(new OpenAI({ baseURL, apiKey: API_KEY }), MODEL_ID);
  const lookup = tool({ ...LOOKUP, parameters: lookupInput, execute: async ({ page }) => readPage(page) });
  const worker = new Agent({ name: WORKER.name, instructions: WORKER.instructions, model, tools: [lookup] });
  const delegate = worker.asTool({
    toolName: WORKER.name,
    toolDescription: WORKER.description,
    runOptions: { maxTurns: maxSteps },
    onStream: streamed ? ({ event }): void => hear(event) : undefined,
  });
  const supervisor = new Agent({ name: "supervisor", instructions: SUPERVISOR.instructions, model, tools: [delegate] });
  const runner = new Runner({ tracingDisabled: true });

  return async (signal, listener) => {
    onText = listener;
    if (!streamed) return (await runner.run(supervisor, SUPERVISOR.prompt, { signal })).finalOutput ?? "";
    const result = await runner.run(supervisor, SUPERVISOR.prompt, { signal, stream: true });
    for await (const event of result) hear(event);
    await result.completed;
    return result.finalOutput ?? "";
  };
}
