// The floor for a model object: its own calls, and nothing else. There is no journal, and nothing can be cancelled.
import { LOOKUP, readPage, SUPERVISOR, WORKER } from "../scenario.ts";
import { compatibleModel } from "./compatible-model.ts";
import type { Team, TeamOptions } from "./team.ts";

type Model = ReturnType<typeof compatibleModel>;
type Request = Parameters<Model["doGenerate"]>[0];
type Content = Awaited<ReturnType<Model["doGenerate"]>>["content"];
type Agent = (input: string) => Promise<string>;

async function readStream(model: Model, request: Request, onText: (delta: string) => void): Promise<Content> {
  const calls: Content = [];
  let text = "";
  for await (const part of (await model.doStream(request)).stream) {
    if (part.type === "tool-call") calls.push(part);
    else if (part.type === "text-delta") {
      text += part.delta;
      onText(part.delta);
    }
  }
  return [{ type: "text", text }, ...calls];
}

export function createTeam({ baseURL, streamed }: TeamOptions): Team {
  const model = compatibleModel(baseURL);
  let onText: (delta: string) => void;

  /** An agent with one tool, which takes one string. */
  function agent(system: string, { name, description }: typeof LOOKUP, field: string, execute: Agent): Agent {
    const tools: Request["tools"] = [
      {
        type: "function",
        name,
        description,
        inputSchema: { type: "object", properties: { [field]: { type: "string" } }, required: [field] },
      },
    ];
    return async (text) => {
      const prompt: Request["prompt"] = [
        { role: "system", content: system },
        { role: "user", content: [{ type: "text", text }] },
      ];
      while (true) {
        const request = { prompt, tools };
        const content = streamed ? await readStream(model, request, onText) : (await model.doGenerate(request)).content;
        const calls = content.flatMap((part) =>
          part.type === "tool-call" ? { ...part, input: JSON.parse(part.input) } : [],
        );
        if (calls.length === 0) return content.map((part) => (part.type === "text" ? part.text : "")).join("");
        const results = calls.map(async ({ toolCallId, toolName, input }) => {
          const value = await execute(input[field]);
          return { type: "tool-result", toolCallId, toolName, output: { type: "text", value } } as const;
        });
        prompt.push({ role: "assistant", content: calls }, { role: "tool", content: await Promise.all(results) });
      }
    };
  }

  const worker = agent(WORKER.instructions, LOOKUP, "page", async (page) => readPage(page));
  const supervisor = agent(SUPERVISOR.instructions, WORKER, "task", worker);
  return (_signal, listener) => {
    onText = listener;
    return supervisor(SUPERVISOR.prompt);
  };
}
