import { contenders } from "../contenders/index.ts";
import { type Contest, type Entry, metricsIn, type Ratio, valuesOf } from "../contest.ts";
import { type Metric, metrics } from "../metrics.ts";
import type { Work } from "../work.ts";
import { table } from "./columns.ts";

const counters: Record<keyof Work, string> = {
  requests: "requests",
  streamedRequests: "streamed",
  waits: "waits",
  toolResultsSeen: "tool results",
  answersSeen: "answers",
  requestBytes: "bytes in",
  responseBytes: "bytes out",
  connections: "new connections",
  mostOpen: "most open",
};

export function formatFigure(metric: Metric, value: number | undefined): string {
  return value?.toFixed(metrics[metric].digits) ?? "";
}

/** The first figure is the workload's own, and shows its range over the repeats. */
function figureCells(entry: Entry): string[] {
  return metricsIn(entry.medians).map((metric, column) => {
    const values = valuesOf(entry, metric);
    const range = [Math.min(...values), Math.max(...values)].map((value) => formatFigure(metric, value)).join("-");
    return formatFigure(metric, entry.medians[metric]) + (column === 0 && values.length > 1 ? ` (${range})` : "");
  });
}

function counterCells({ samples }: Entry): string[] {
  return (Object.keys(counters) as (keyof Work)[]).map((name) => samples[0]?.work[name].toLocaleString("en") ?? "");
}

function describeRatio({ id, metric, bestPeer, ratio, target }: Ratio): string {
  const verdict = target ? `; target ${target}x ${ratio >= target ? "met" : "MISSED"}` : "";
  const against = `${ratio.toFixed(2)}x against ${contenders[bestPeer].label}`;
  return `  ${contenders[id].label}, ${metrics[metric].label}: ${against}${verdict}`;
}

function describeOverFloor(entries: Entry[], most: number | undefined): string {
  const [ours, floor] = ["legate", "floor"].map((role) => entries.find(({ id }) => contenders[id].role === role));
  if (!most || !ours || !floor) return "";
  const ratio = Number(ours.medians.cpuMs) / Number(floor.medians.cpuMs);
  return `  ${ratio.toFixed(2)}x the CPU of the ${contenders[floor.id].label}; target ${most}x ${ratio <= most ? "met" : "MISSED"}`;
}

export function describeContest({ id, workload, entries, ratios }: Contest): string {
  const finished = entries.filter((entry) => !entry.problem);
  const tableOf = (heading: string[], cells: (entry: Entry) => string[]): string =>
    finished.length === 0 ? "" : table([heading, ...finished.map((e) => [contenders[e.id].label, ...cells(e)])]);
  const problems = entries.flatMap(({ id, problem }) => (problem ? `  ${contenders[id].label}: ${problem}` : []));
  return [
    `${id}: ${workload.title} (rounds: ${workload.warmUpRounds} to warm up, ${workload.rounds} measured)`,
    tableOf(["Medians", ...metricsIn(finished[0]?.medians).map((metric) => metrics[metric].label)], figureCells),
    tableOf(["Server, one round", ...Object.values(counters)], counterCells),
    problems.join("\n"),
    ratios.map(describeRatio).join("\n"),
    describeOverFloor(finished, workload.mostOverFloor),
  ]
    .filter(Boolean)
    .join("\n\n");
}
