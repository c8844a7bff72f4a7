// Gives each task to a worker of its own, all editing the current folder at once. No write can overwrite another's.
// Usage: share-a-checkout.ts "Rename fetchUser to loadUser" "Add a timeout to every request"
import { Legate } from "legate";
import { workspaceTools } from "legate/workspace";

const tasks = process.argv.slice(2);
if (tasks.length === 0) {
  console.error("Give each task as an argument.");
  process.exit(2);
}

const host = new Legate();
host.registerTools(workspaceTools({ root: ".", write: true }));

// A worker holds each file that it writes until it ends, and another's write to that file is refused.
const blocked = new Set<string>();
host.onEvent((event) => {
  if (event.type !== "tool-result" || !event.isError || !event.resultText.includes('"code":"claimed"')) return;
  blocked.add(event.runId);
  console.log(`Refused: ${JSON.parse(event.resultText).error}`);
});

async function runTogether(batch: string[], context?: string): Promise<string[]> {
  const workers = await Promise.all(
    batch.map(async (task) => ({ task, ...(await host.spawnDelegate({ task, context })) })),
  );
  const unfinished: string[] = [];
  for (const { task, workerId, runId } of workers) {
    const [outcome] = (await host.collectDelegates({ workerId, waitMs: Infinity })).completed;
    console.log(`${task} (${outcome?.status}): ${outcome?.error ?? outcome?.summary}`);
    if (blocked.has(runId)) unfinished.push(task);
    else if (!outcome?.ok) process.exitCode = 1;
  }
  return unfinished;
}

// Whoever was kept out of a file goes again, alone, on top of the others' work.
for (const task of await runTogether(tasks)) {
  const again = await runTogether([task], "Part of this may be done already. Finish it.");
  if (again.length > 0) process.exitCode = 1;
}
await host.dispose();
