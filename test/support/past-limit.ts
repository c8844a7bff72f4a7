// Goes past the limit that its argument names, and prints the refusal. test/limits.test.ts runs it under a memory cap.
import { DelegationPool, Legate, limits, type Refusal } from "legate";

const pool = new DelegationPool({ capacity: 1 });
const host = new Legate({ pool, store: ":memory:" });
const anyInput = { description: "Echoes.", inputSchema: { type: "object" } };
host.registerTool("echo", { ...anyInput, execute: () => "ok" });
host.registerTaskTools();

const megabyte = "x".repeat(2 ** 20);
const hugeResults: Record<string, () => unknown> = {
  text: () => "x".repeat(limits.toolResultChars + 1),
  object: () => ({ rows: Array(4000).fill({ megabyte }) }),
  bytes: () => Buffer.alloc(limits.toolResultChars),
};
host.registerTool("huge", { ...anyInput, execute: ({ kind }) => hugeResults[kind]?.() });

/** The scripted server goes by the task. */
async function refusalIn(task: string): Promise<unknown> {
  const { content, toolExecutions } = await host.generate(task);
  if (content !== "Done") throw new Error(`The turn did not go on: ${content}`);
  return JSON.parse(toolExecutions.find(({ isError }) => isError)?.resultText ?? "null");
}

const attempts: Record<string, (task: string) => Promise<unknown>> = {
  taskChars: () => host.generate("x".repeat(limits.taskChars + 1)),
  keyChars: () => host.generate({ input: "Go", sessionId: "x".repeat(limits.keyChars + 1) }),
  checklistItems: () => host.executeTool("tasks_create", { titles: Array(200_000).fill("A chore") }),
  checklistTextChars: () => host.executeTool("tasks_create", { titles: [megabyte] }),
  artifact: () => host.bankArtifact(hugeResults.text?.() as string, { kind: "notes" }),
  streamedResponse: (task) => host.stream(task).result,
  async nesting(task) {
    host.registerAgentTool({ id: "again", description: "Recurs.", instructions: "Recur." }, { maxDepth: Infinity });
    return JSON.parse((await host.generate(task)).content);
  },
  async queuedRuns() {
    // Filling the real queue would take most of a minute.
    Object.assign(limits, { queuedRuns: 100 });
    await pool.acquire();
    const spawns = await Promise.allSettled(Array.from({ length: 10_000 }, () => host.spawnDelegate({ task: "Wait" })));
    const admitted = spawns.filter(({ status }) => status === "fulfilled").length;
    if (admitted !== 100) throw new Error(`${admitted} spawns got in, with room for 100.`);
    return (spawns.at(-1) as PromiseRejectedResult).reason;
  },
};

for (const task of process.argv.slice(2)) {
  const ended = (await (attempts[task] ?? refusalIn)(task).catch((error) => error)) as Refusal & Error;
  console.log(JSON.stringify({ code: ended?.code, words: ended?.error ?? ended?.message }));
}
// The queued workers would keep the process alive.
process.exit();
