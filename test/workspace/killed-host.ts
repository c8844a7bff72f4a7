// A host for crash.test.ts to kill. Each start carries on the turn that an earlier one left, or else begins it.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Legate } from "legate";
import { workspaceTools } from "legate/workspace";

const [root = "", folder = "", hostOptions = "{}"] = process.argv.slice(2);
const host = new Legate({ ...JSON.parse(hostOptions), name: "killed", store: join(folder, "store.db") });
host.registerTools(workspaceTools({ root, write: true, isolation: "worktree", shell: { allow: ["*"] } }));
// Repeating a call that a kill cut short must not count as waste.
const waste = { duplicateCallLimit: 100, errorStreakLimit: 100, noNewResultsLimit: 100 };
host.registerAgentTool({ id: "coder", description: "Codes.", instructions: "Code.", maxSteps: 200 }, { waste });

const turnFile = join(folder, "turn");
host.onEvent(({ type, runId }) => {
  if (type === "run-start" && !existsSync(turnFile)) writeFileSync(turnFile, runId);
});
if (existsSync(turnFile)) await host.resume(readFileSync(turnFile, "utf8"));
else await host.generate("lead");
await host.dispose();
