import { relative } from "node:path";
import { type FileAgent, findAgentFiles } from "../../workspace/index.ts";
import type { ListingFlags } from "../flags.ts";
import { loadConfig } from "../hosts/config.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { cutTo, table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";

export async function agents({ config, json }: ListingFlags): Promise<void> {
  if (config) return listConfigured(config, json);
  const found = await findAgentFiles(".");
  if (json) return stdout.json(found);
  if (found.agents.length + found.problems.length === 0) {
    return stderr.print(
      "There are no agent files here. Put Markdown agents in .legate/agents, here or in your home folder.",
    );
  }
  const problems = found.problems.map(
    ({ path, message }) => `${stdout.paint("red", "✗")} ${shortPath(path)}: ${safeLine(message, 600)}`,
  );
  stdout.print([...found.agents.flatMap(describe), ...problems].join("\n").trimEnd());
}

function shortPath(path: string): string {
  const near = relative(".", path);
  return safeLine(near.length < path.length ? near : path);
}

function describe({ id, path, description, tools, excludeTools, modelAlias, notes }: FileAgent): string[] {
  const allowed = tools ? tools.join(", ") || "none" : "its caller's";
  const facts = [
    `tools: ${allowed}${excludeTools?.length ? `; never ${excludeTools.join(", ")}` : ""}`,
    ...(modelAlias ? [`model: that of --alias ${modelAlias}=<model>, and otherwise its caller's`] : []),
    ...notes.map((note) => `note: ${note}`),
  ];
  return [
    `${stdout.paint("green", "✓")} ${stdout.paint("bold", safeLine(id))}  ${stdout.paint("dim", shortPath(path))}`,
    cutTo(`  ${safeLine(description)}`, stdout.width),
    ...facts.map((fact) => `  ${stdout.paint("dim", safeLine(fact, 2000))}`),
    "",
  ];
}

/** To a host, its agents are tools like any other. */
async function listConfigured(config: string, json: boolean | undefined): Promise<void> {
  const host = await loadConfig(config);
  const tools = await host.listTools().finally(() => host.dispose());
  if (json) return stdout.json({ tools });
  if (tools.length === 0) return stderr.print("That host has no agents or tools.");
  const rows = tools.map(({ name, description }) => [stdout.paint("bold", safeLine(name)), safeLine(description)]);
  stdout.print(table(rows, [{}, { least: 10 }], stdout.width));
}
