import { type EventListener, type GenerateOptions, Legate, type LegateOptions } from "../../../dist/index.js";
import { API_KEY, LOOKUP, MODEL_ID, readPage, SUPERVISOR, WORKER } from "../scenario.ts";
import type { Team, TeamOptions } from "./team.ts";

type InputSchema = Parameters<Legate["registerTool"]>[1]["inputSchema"];

const DEFAULT_MAX_RUNS = 256;

/** The store is the default one, on disk. Only the limits that the job would pass are raised. */
export function legateTeam(
  { baseURL, workers, streamed, maxSteps }: TeamOptions,
  inputSchema: InputSchema,
  more: { host?: LegateOptions; turn?: Partial<GenerateOptions>; listener?: EventListener; maxTokens?: number } = {},
): Team {
  const host = new Legate({
    model: `local/${MODEL_ID}`,
    providers: { local: { baseURL, apiKey: API_KEY } },
    ...more.host,
  });
  if (more.listener) host.onEvent(more.listener);
  host.registerTool(LOOKUP.name, {
    description: LOOKUP.description,
    inputSchema,
    execute: async (input) => readPage((input as { page: string }).page),
  });
  const { name, description, instructions } = WORKER;
  host.registerAgentTool(
    { id: name, name, description, instructions, tools: [LOOKUP.name], maxSteps, maxTokens: more.maxTokens },
    { maxConcurrent: workers },
  );
  const turn = {
    input: { text: SUPERVISOR.prompt },
    systemPrompt: SUPERVISOR.instructions,
    tools: [name],
    budget: workers > DEFAULT_MAX_RUNS ? { maxRuns: workers } : undefined,
    maxTokens: more.maxTokens,
    ...more.turn,
  };

  return async (abortSignal, onText) => {
    if (!streamed) return (await host.generate({ ...turn, abortSignal })).content;
    const stream = host.stream({ ...turn, abortSignal });
    for await (const event of stream) if (event.type === "text-delta") onText(event.text);
    return (await stream.result).content;
  };
}
