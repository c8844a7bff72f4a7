import { rmSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Child } from "../child.ts";
import { emptyResults, resultsPath } from "../report/results.ts";
import { features } from "./features/index.ts";
import { type Measure, type Section, sections } from "./sections.ts";
import type { ScaleMethods } from "./subject.ts";

const limitMs = 900_000;
const folder = await mkdtemp(join(tmpdir(), "legate-scale-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** Nothing is inherited, so no key, proxy or tracing setting of the user's reaches the process. */
const measure: Measure = (method, ...input) => {
  const options = { cwd: folder, env: { NODE_NO_WARNINGS: "1" }, execArgv: ["--expose-gc"] };
  const child = new Child<ScaleMethods>(new URL("subject.js", import.meta.url), options);
  const timer = setTimeout(() => child.kill(), limitMs);
  return child.call(method, ...input).finally(async () => {
    clearTimeout(timer);
    await child.kill();
    await rm(join(folder, "scratch"), { recursive: true, force: true });
  });
};

const lines: string[] = [];

function print(line: string): void {
  console.log(line);
  lines.push(line);
}

async function printSection({ heading, rows }: Section, wanted: string[]): Promise<void> {
  const row = (cells: string[]): void => print(`| ${cells.join(" | ")} |`);
  print("");
  row(heading);
  row(heading.map(() => "---"));
  for await (const cells of rows(measure, wanted)) row(cells);
}

const { positionals: names } = parseArgs({ allowPositionals: true });
const known = [...Object.keys(sections), ...Object.keys(features)];
const unknown = names.find((name) => !known.includes(name));
if (unknown) throw new Error(`There is no measurement "${unknown}". Choose from: ${known.join(", ")}.`);

const { node, system, cores, cpu } = emptyResults().machine;
print(`Scripted model, store on disk. Node ${node}, ${system}, ${cores} cores of ${cpu}.`);
const wanted = names.filter((name) => name in features);
for (const [name, section] of Object.entries(sections)) {
  const isChosen = names.length === 0 || names.includes(name) || (name === "features" && wanted.length > 0);
  if (isChosen) await printSection(section, wanted);
}
await mkdir(resultsPath(), { recursive: true });
await writeFile(resultsPath("scale.md"), `${lines.join("\n")}\n`);
