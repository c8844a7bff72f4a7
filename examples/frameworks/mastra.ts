// A Mastra supervisor that hands work to Legate's workers, which can read the current folder.
// Usage: node mastra.ts "Summarise each file"   (SUPERVISOR_MODEL picks the supervisor, LEGATE_MODEL the workers)
import { randomUUID } from "node:crypto";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { Legate } from "legate";
import { workspaceTools } from "legate/workspace";

const host = new Legate();
host.registerTools(workspaceTools({ root: "." }));
host.registerDelegationTools();

// One for each turn of the other loop: its calls share the per-turn caps.
const turn = host.externalTurn({ sessionId: randomUUID() });
const tools = (await turn.listTools())
  .filter(({ builtIn }) => builtIn)
  .map(({ name, description, parameters }) =>
    createTool({
      id: name,
      description,
      inputSchema: parameters,
      execute: (input, { abortSignal }) => turn.executeTool(name, input, { abortSignal }),
    }),
  );

const supervisor = new Agent({
  id: "supervisor",
  name: "supervisor",
  instructions: "Split the request among workers with delegate_task, collect their results, and answer.",
  model: {
    providerId: "openai",
    modelId: process.env.SUPERVISOR_MODEL ?? "gpt-6.1-terra",
    url: process.env.OPENAI_BASE_URL,
    apiKey: process.env.OPENAI_API_KEY,
  },
  tools: Object.fromEntries(tools.map((tool) => [tool.id, tool])),
});

try {
  const { text } = await supervisor.generate(process.argv[2] ?? "Summarise each file in this folder.", {
    maxSteps: 20,
  });
  console.log(text);
} finally {
  await host.dispose();
}
