import { convertToModelMessages, streamText, type UIMessage } from "ai";
import { WORKER } from "../scenario.ts";
import { chatTeam } from "./chat-team.ts";
import { compatibleModel } from "./compatible-model.ts";
import type { Team, TeamOptions } from "./team.ts";

/** The plain route of the AI SDK's guide to chatbots, which stores nothing. */
export function createTeam({ baseURL, workers }: TeamOptions): Team {
  const model = compatibleModel(baseURL);
  return chatTeam(workers, async (request) => {
    const messages = await convertToModelMessages(((await request.json()) as { messages: UIMessage[] }).messages);
    return streamText({ model, instructions: WORKER.instructions, messages }).toUIMessageStreamResponse();
  });
}
