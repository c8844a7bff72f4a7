// Reviews the current branch against a base, with one reviewer for each changed file and one ceiling on the total cost.
// Usage: review-pull-request.ts --input-price 3 --output-price 15 [--base main] [--max-cost 0.5]
import { execFile } from "node:child_process";
import { parseArgs, promisify } from "node:util";
import { Legate } from "legate";
import { workspaceTools } from "legate/workspace";
import { z } from "zod";

const { values: options } = parseArgs({
  options: {
    base: { type: "string", default: "main" },
    "max-cost": { type: "string", default: "0.5" },
    "input-price": { type: "string" },
    "output-price": { type: "string" },
  },
});
const model = process.env.LEGATE_MODEL;
if (!model || !options["input-price"] || !options["output-price"]) {
  console.error("Set LEGATE_MODEL, and give its --input-price and --output-price in USD a million tokens.");
  process.exit(2);
}

async function git(...args: string[]): Promise<string> {
  return (await promisify(execFile)("git", ["--literal-pathspecs", ...args], { maxBuffer: 2 ** 26 })).stdout;
}

const root = (await git("rev-parse", "--show-toplevel")).trim();
const range = ["--end-of-options", `${options.base}...HEAD`];
const files = (await git("-C", root, "diff", "--name-only", "-z", ...range)).split("\0").filter(Boolean);
if (files.length === 0) {
  console.log(`Nothing has changed since ${options.base}.`);
  process.exit(0);
}
const changedFile = z.object({ path: z.string().refine((path) => files.includes(path), "Not a changed file") });

const host = new Legate({
  modelInfo: { [model]: { inputPrice: Number(options["input-price"]), outputPrice: Number(options["output-price"]) } },
});
host.registerTools(workspaceTools({ root }));
host.registerTool("file_diff", {
  description: "Shows how this branch changes a file.",
  inputSchema: changedFile,
  execute: ({ path }) => git("-C", root, "diff", "--no-color", ...range, "--", path),
});
host.registerAgentTool({
  id: "reviewer",
  description: "Reviews the changes to one file.",
  instructions: "Read the file's diff, and other code if you need it. Report only real faults that the diff brings in.",
  tools: ["file_diff", "read_file", "search_files"],
  inputSchema: changedFile,
  extraction: { schema: z.object({ findings: z.array(z.object({ line: z.number(), problem: z.string() })) }) },
});

const { content, usage, toolExecutions } = await host.generate({
  systemPrompt: "Call reviewer for every file, all in one reply. Then write one review, with the worst findings first.",
  input: { text: `The changed files:\n${files.join("\n")}` },
  tools: ["reviewer"],
  budget: { maxCostUsd: Number(options["max-cost"]) },
});
await host.dispose();

// The record of calls says what was reviewed, whatever the review itself claims.
const reviewed = toolExecutions
  .filter(({ toolName, resultText }) => toolName === "reviewer" && resultText.includes('"status":"completed"'))
  .map(({ params }) => changedFile.parse(params).path);
const missed = files.filter((path) => !reviewed.includes(path));

console.log(content);
console.log(`\nReviewed ${files.length - missed.length} of ${files.length} files for $${usage.costUsd?.toFixed(4)}.`);
if (missed.length > 0) {
  console.log(`Not reviewed: ${missed.join(", ")}`);
  process.exitCode = 1;
}
