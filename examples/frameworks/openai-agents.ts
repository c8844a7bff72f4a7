// An OpenAI Agents supervisor that hands work to Legate's workers, which can read the current folder.
// Usage: node openai-agents.ts "Summarise each file"   (SUPERVISOR_MODEL picks the supervisor, LEGATE_MODEL the workers)
import { randomUUID } from "node:crypto";
import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from "@openai/agents";
import { Legate } from "legate";
import { workspaceTools } from "legate/workspace";

setTracingDisabled(true);

const host = new Legate();
host.registerTools(workspaceTools({ root: "." }));
host.registerDelegationTools();

// One for each turn of the other loop: its calls share the per-turn caps.
const turn = host.externalTurn({ sessionId: randomUUID() });
const tools = (await turn.listTools())
  .filter(({ builtIn }) => builtIn)
  .map(({ name, description, parameters }) =>
    tool({
      name,
      description,
      // Strict mode would make every optional field required. Legate checks the input itself.
      strict: false,
      parameters: { properties: {}, required: [], ...parameters, type: "object", additionalProperties: true },
      execute: (input, _context, details) => turn.executeTool(name, input, { abortSignal: details?.signal }),
    }),
  );

const supervisor = new Agent({
  name: "supervisor",
  instructions: "Split the request among workers with delegate_task, collect their results, and answer.",
  model: process.env.SUPERVISOR_MODEL ?? "gpt-6.1-terra",
  tools,
});
// Servers other than OpenAI's mostly speak only chat completions.
const runner = new Runner({ modelProvider: new OpenAIProvider({ useResponses: !process.env.OPENAI_BASE_URL }) });

try {
  const { finalOutput } = await runner.run(supervisor, process.argv[2] ?? "Summarise each file in this folder.");
  console.log(finalOutput);
} finally {
  await host.dispose();
}
