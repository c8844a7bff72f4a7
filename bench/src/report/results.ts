import { readFileSync } from "node:fs";
import { arch, availableParallelism, cpus, loadavg, totalmem, type } from "node:os";
import { fileURLToPath } from "node:url";
import type { Contest } from "../contest.ts";

export interface Results {
  date: string;
  model: "scripted";
  machine: { node: string; system: string; cpu: string; cores: number; memoryGb: number; loadAtStart: number };
  versions: Record<string, string>;
  contests: Contest[];
}

const bench = new URL("../../", import.meta.url);

export function resultsPath(name = ""): string {
  return fileURLToPath(new URL(`results/${name}`, bench));
}

function manifest(folder: string): { version: string; dependencies: Record<string, string> } {
  return JSON.parse(readFileSync(new URL(`${folder}/package.json`, bench), "utf8"));
}

export function emptyResults(): Results {
  const installed = Object.keys(manifest(".").dependencies).map((name) => [
    name,
    manifest(`node_modules/${name}`).version,
  ]);
  return {
    date: new Date().toISOString(),
    model: "scripted",
    machine: {
      node: process.version,
      system: `${type()} ${arch()}`,
      cpu: cpus()[0]?.model ?? "unknown",
      cores: availableParallelism(),
      memoryGb: Math.round(totalmem() / 2 ** 30),
      loadAtStart: loadavg()[0] ?? 0,
    },
    versions: { legate: manifest("..").version, ...Object.fromEntries(installed) },
    contests: [],
  };
}

export function describeSetting({ machine }: Results): string {
  return `Scripted model on loopback. Node ${machine.node}, ${machine.system}, ${machine.cores} cores of ${machine.cpu}.`;
}
