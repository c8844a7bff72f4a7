import { ChatOpenAI } from "@langchain/openai";
import { createDeepAgent } from "deepagents";
import { tool } from "langchain";
import { API_KEY, LOOKUP, MODEL_ID, readPage, SUPERVISOR, WORKER } from "../scenario.ts";
import { lookupInput } from "./lookup-input.ts";
import type { Team, TeamOptions } from "./team.ts";

/** A deep agent with the worker under `subagents`, reached through its `task` tool. It has no checkpointer. */
export function createTeam({ baseURL, streamed }: TeamOptions): Team {
  const model = new ChatOpenAI({ model: MODEL_ID, apiKey: API_KEY, configuration: { baseURL } });
  const lookup = tool(async ({ page }) => readPage(page), { ...LOOKUP, schema: lookupInput });
  const { name, description, instructions } = WORKER;
  const supervisor = createDeepAgent({
    model,
    systemPrompt: SUPERVISOR.instructions,
    subagents: [{ name, description, systemPrompt: instructions, tools: [lookup] }],
  });

  return async (signal, onText) => {
    const input = { messages: [{ role: "user", content: SUPERVISOR.prompt }] };
    if (!streamed) return (await supervisor.invoke(input, { signal })).messages.at(-1)?.text ?? "";
    let answer = "";
    const stream = await supervisor.stream(input, { signal, streamMode: "messages", subgraphs: true });
    for await (const [namespace, [message]] of stream) {
      if (message.type !== "ai") continue;
      onText(message.text);
      if (!namespace.some((part) => part.startsWith("tools:"))) answer += message.text;
    }
    return answer;
  };
}
