import type { Profiler } from "node:inspector";
import { sum } from "../metrics.ts";
import { table } from "./columns.ts";

const ROWS = 30;
const root = new URL("../../../", import.meta.url).href;

/** The functions with the most self time. Idle time is left out. */
export function describeProfile({ nodes, samples = [], timeDeltas = [] }: Profiler.Profile): string {
  const frames = new Map(nodes.map((node) => [node.id, node.callFrame]));
  const selfMs = new Map<string, number>();
  for (const [index, id] of samples.entries()) {
    const frame = frames.get(id);
    if (!frame || frame.functionName === "(idle)") continue;
    const place = frame.url && ` ${frame.url.replace(root, "")}:${frame.lineNumber + 1}`;
    const name = (frame.functionName || "(anonymous)") + place;
    selfMs.set(name, (selfMs.get(name) ?? 0) + (timeDeltas[index + 1] ?? 0) / 1000);
  }
  const total = sum([...selfMs.values()]);
  const rows = [...selfMs]
    .sort(([, a], [, b]) => b - a)
    .slice(0, ROWS)
    .map(([name, ms]) => [name, ms.toFixed(1), ((100 * ms) / total).toFixed(1)]);
  return table([["Function", "self ms", "%"], ...rows]);
}
