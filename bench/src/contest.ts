import { type ContenderId, contenders } from "./contenders/index.ts";
import { type Figures, type Metric, median, metrics } from "./metrics.ts";
import { entrants, type Options, workloadOf } from "./options.ts";
import { type Sample, takeSample } from "./sample.ts";
import type { Workload, WorkloadId } from "./workloads.ts";

export interface Entry {
  id: ContenderId;
  samples: Sample[];
  /** Empty when there is a problem. */
  medians: Figures;
  /** Why it has no figures: it was skipped, failed, did other work or passed the time limit. */
  problem?: string;
}

export interface Ratio {
  id: ContenderId;
  metric: Metric;
  bestPeer: ContenderId;
  /** The best peer's median over Legate's. */
  ratio: number;
  target?: number;
}

export interface Contest {
  id: WorkloadId;
  workload: Workload;
  entries: Entry[];
  ratios: Ratio[];
}

export const SKIPPED = "skipped";

function enter(id: ContenderId): Entry {
  const { node } = contenders[id];
  const tooOld = process.versions.node.localeCompare(node, "en", { numeric: true }) < 0;
  const problem = tooOld ? `${SKIPPED}: it needs Node ${node} or later, and this is ${process.version}` : undefined;
  return { id, samples: [], medians: {}, problem };
}

export function metricsIn(figures: Figures | undefined): Metric[] {
  return Object.keys(figures ?? {}) as Metric[];
}

export function valuesOf({ samples }: Entry, metric: Metric): number[] {
  return samples.flatMap((sample) => sample.figures[metric] ?? []);
}

function ratiosOf(entries: Entry[], { targets }: Workload): Ratio[] {
  const finished = entries.filter((entry) => !entry.problem);
  const peers = finished.filter((entry) => contenders[entry.id].role === "peer");
  const ours = finished.filter((entry) => contenders[entry.id].role === "legate");
  return ours.flatMap((entry) =>
    metricsIn(entry.medians).flatMap((metric) => {
      const figure = ({ medians }: Entry): number => medians[metric] as number;
      const [best] = peers.toSorted((a, b) => figure(a) - figure(b));
      if (!best || !metrics[metric].compared) return [];
      return { id: entry.id, metric, bestPeer: best.id, ratio: figure(best) / figure(entry), target: targets[metric] };
    }),
  );
}

/** Contenders take turns, and a different one opens each repeat, so that a machine's drift falls on all alike. */
export async function runContest(id: WorkloadId, options: Options): Promise<Contest> {
  const workload = workloadOf(id, options);
  const entries = entrants(id, options).map(enter);
  const repeats = workload.kind === "tokens" ? 1 : options.repeats;
  for (let repeat = 0; repeat < repeats; repeat++) {
    const first = repeat % entries.length;
    for (const entry of [...entries.slice(first), ...entries.slice(0, first)]) {
      if (entry.problem) continue;
      console.error(`${id}: ${entry.id}, ${repeat + 1} of ${repeats}`);
      try {
        entry.samples.push(await takeSample(workload, entry.id, options));
      } catch (error) {
        entry.problem = (error as Error).message;
      }
    }
  }
  for (const entry of entries.filter(({ problem }) => !problem)) {
    for (const metric of metricsIn(entry.samples[0]?.figures)) entry.medians[metric] = median(valuesOf(entry, metric));
  }
  return { id, workload, entries, ratios: ratiosOf(entries, workload) };
}
