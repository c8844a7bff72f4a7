// Researches a question in the current folder, and stops every few tool calls for you to steer.
// Usage: leashed-researcher.ts "Where are failed requests retried?"
import { createInterface } from "node:readline";
import { Legate } from "legate";
import { workspaceTools } from "legate/workspace";

const question = process.argv.slice(2).join(" ");
if (!question) {
  console.error("Give a question as the argument.");
  process.exit(2);
}

const host = new Legate();
host.registerTools(workspaceTools({ root: "." }));
const researcher = {
  id: "researcher",
  description: "Answers questions about the files in a folder.",
  instructions: "Answer from the files, and cite their paths. Say what you will try next whenever you call a tool.",
};

const terminal = createInterface({ input: process.stdin });
const replies = terminal[Symbol.asyncIterator]();

let result = await host.runIsolatedAgent(researcher, question, { leg: { budgetToolCalls: 3, budgetMs: 60_000 } });
while (result.status === "in_progress" && result.handle) {
  console.log(`Paused (${result.stopReason}) after:\n${result.delta?.join("\n")}`);
  console.log(`Its plan: ${result.nextPlan ?? "none given"}`);
  console.log('Type guidance, nothing to let it go on, or "stop":');
  // A paused agent holds no slot and costs nothing. Its next leg has the whole conversation.
  const { value: guidance = "stop" } = await replies.next();
  result = await (guidance.trim() === "stop"
    ? host.stopAgent(result.handle)
    : host.continueAgent(result.handle, guidance));
}
terminal.close();
await host.dispose();

console.log(`${result.status}, after ${result.toolExecutions.length} tool calls:\n${result.error ?? result.content}`);
if (result.status !== "completed") process.exitCode = 1;
