// One node of a fleet under test. Its parent calls the host's methods over IPC.
import { Legate } from "legate";
import { postgres } from "legate/postgres";

const { hostOptions, store, work = true, without = [] } = JSON.parse(process.argv[2] as string);
const host = new Legate({ ...hostOptions, name: "fleet", store: postgres(store), approvals: "queue" });
const inputSchema = { type: "object", properties: { note: { type: "string" } } };
const tell = (message: object) => new Promise((resolve) => process.send?.(message, resolve));

async function mark({ note }: { note?: string }) {
  await tell({ marked: note });
  return { pid: process.pid, note };
}

host.registerTools({
  mark: { description: "Notes where it ran.", inputSchema, execute: mark },
  edit: { description: "Changes a file.", inputSchema, execute: mark, claims: () => ["file:a"] },
  deploy: { description: "Needs a yes.", inputSchema, execute: mark, needsApproval: true },
});
const agents = [
  [{ id: "clerk", tools: ["mark", "edit", "deploy"] }, {}],
  [{ id: "capped", tools: ["mark"] }, { maxDelegationsPerTurn: 2 }],
  [{ id: "leashed", tools: ["mark"] }, { leg: { budgetToolCalls: 1 } }],
  [{ id: "hasty", tools: ["mark"] }, { poolQueueTimeoutMs: 200 }],
  [{ id: "lead", tools: ["clerk", "capped", "hasty"] }, {}],
] as const;
for (const [agent, options] of agents) {
  if (!without.includes(agent.id))
    host.registerAgentTool({ ...agent, description: agent.id, instructions: agent.id }, options);
}

const extras = {
  async streamed(text: string) {
    const events = [];
    for await (const event of host.stream(text)) events.push(event);
    return events;
  },
  listenForSigterm: () => void process.on("SIGTERM", () => tell({ warning: "heard SIGTERM" })),
  /** A function in its context keeps the whole tree on this node. */
  pinned: (agent: string, task: string) => host.executeTool(agent, { task }, { callback() {} }),
};

process.on("warning", ({ message }) => tell({ warning: message }));
process.on("disconnect", () => process.exit());
process.on("message", async ({ id, method, args }: { id: number; method: string; args: unknown[] }) => {
  const target = (method in extras ? extras : host) as unknown as Record<string, (...args: unknown[]) => unknown>;
  try {
    await tell({ id, result: await target[method]?.(...args) });
  } catch (error) {
    await tell({ id, error: String(error) });
  }
});
await (work ? host.work() : host.listRuns());
await tell({ id: 0 });
