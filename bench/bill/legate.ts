import { DelegationPool, Legate, type LegateOptions } from "legate";
import { apis } from "./apis/index.ts";
import { agents, type Contender, type Job, tools, toolsOf, words } from "./job.ts";

/** The application. It says nothing about caching. */
export function createHost(
  job: Job,
  baseURL: string,
  options: LegateOptions,
): { host: Legate; run(): Promise<string> } {
  const providers = { simulated: { baseURL, apiKey: "unused", api: job.api } };
  const host = new Legate({ model: `simulated/${apis[job.api].modelId}`, providers, ...options });
  const own = toolsOf(job);
  for (const name of own) {
    const { description, field, run } = tools[name];
    const inputSchema = { type: "object", properties: { [field]: { type: "string" } }, required: [field] };
    host.registerTool(name, { description, inputSchema, execute: (input) => run(input[field]) });
  }
  const builtIn = { agent: [], delegate_task: ["delegate_task", "collect_results"], delegate_each: ["delegate_each"] };
  // A model may pick only an agent that it is offered. A fork needs none.
  const handsOut = [...builtIn[job.through], ...(job.pages > 0 ? [] : ["worker"])];
  const depth = { maxDepth: 2 };
  host.registerAgentTool({ id: "worker", ...agents.worker, instructions: words.instructions(job), tools: own }, depth);
  if (job.leads > 0) host.registerAgentTool({ id: "lead", ...agents.lead, tools: handsOut }, depth);
  if (job.through !== "agent") host.registerDelegationTools(depth);

  const turn = {
    input: words.prompt,
    systemPrompt: agents.supervisor.instructions,
    // A fork has its caller's tools.
    tools: job.leads > 0 ? ["lead"] : [...handsOut, ...(job.pages > 0 ? own : [])],
  };
  return { host, run: async () => (await host.generate(turn)).content };
}

export const legate: Contender = async (job, baseURL) => {
  const pool = new DelegationPool({ capacity: job.pool });
  const { host, run } = createHost(job, baseURL, { store: ":memory:", pool });
  return { run, close: () => host.dispose() };
};
