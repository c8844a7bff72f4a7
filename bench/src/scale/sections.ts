// The tables, and the target that each row is held to.
import type { Child } from "../child.ts";
import { features } from "./features/index.ts";
import { batch, type Level } from "./full-store.ts";
import type { ScaleMethods } from "./subject.ts";

/** Takes one measurement in a fresh process. All share a folder, so one may read the store that another left. */
export type Measure = Child<ScaleMethods>["call"];

export interface Section {
  heading: string[];
  rows(measure: Measure, features: string[]): AsyncIterable<string[]>;
}

const stored = 100_000;
const queued = 10_000;
const mostGrowth = 2;

function figure(value: number): string {
  return value.toLocaleString("en", value < 100 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });
}

function verdict(target: string, met: boolean): string {
  return `${target}: ${met ? "met" : "MISSED"}`;
}

function growth([small = 0, large = 0]: (number | undefined)[], most = mostGrowth): string[] {
  return [figure(small), figure(large), `${(large / small).toFixed(2)}x`, verdict(`${most}x`, large <= most * small)];
}

const levels: [keyof Level, string, rise: number][] = [
  ["heapMb", "Heap MB", 20],
  ["handles", "Open handles", 0],
  ["logMb", "Write-ahead log MB", 20],
];

const fills = new Map<string, Promise<Level[]>>();

/** Fills each store once, for whichever table needs it first. */
function filled(measure: Measure, manner: string): Promise<Level[]> {
  const levels = fills.get(manner) ?? measure("fill", `${manner}.db`, stored, manner === "collected");
  fills.set(manner, levels);
  return levels;
}

export const sections: Record<string, Section> = {
  store: {
    heading: ["One host and one store", "Small", "Full", "Change", "Target"],
    async *rows(measure) {
      for (const manner of ["collected", "uncollected"]) {
        const [first, last] = (await filled(measure, manner)) as [Level, Level];
        for (const [key, label, most] of levels) {
          const rise = last[key] - first[key];
          const what = `${label} after ${figure(batch)} and ${figure(stored)} workers, ${manner}`;
          const change = `${rise < 0 ? "" : "+"}${figure(rise)}`;
          yield [what, figure(first[key]), figure(last[key]), change, verdict(`+${most}`, rise <= most)];
        }
      }
      const [empty, full] = [await measure("probe", "empty.db", 0), await measure("probe", "uncollected.db", queued)];
      for (const what in empty) yield [`${what}, CPU µs`, ...growth([empty[what], full[what]])];
    },
  },

  commands: {
    heading: ["Command, wall ms", "Small", "Full", "Change", "Target"],
    async *rows(measure) {
      await filled(measure, "collected");
      await measure("fill", "small.db", batch, true);
      const [small, full] = [await measure("listingMs", "small.db"), await measure("listingMs", "collected.db")];
      const sizes = `${figure(batch)} and ${figure(stored)} runs`;
      for (const words in small) yield [`\`legate ${words}\`, ${sizes}`, ...growth([small[words], full[words]])];
      const repositories = [await measure("repositoryMs", 2000), await measure("repositoryMs", 20_000)];
      yield ["`legate run`, 2,000 and 20,000 files", ...growth(repositories, 10)];
    },
  },

  reports: {
    heading: ["A worker's report", "1 MB", "100 MB", "Change", "Target"],
    async *rows(measure) {
      const [small, large] = [await measure("reportCosts", 1), await measure("reportCosts", 100)];
      yield ["A page, CPU µs", ...growth([small.pageUs, large.pageUs])];
      yield ["A search that fills a page, CPU µs", ...growth([small.searchUs, large.searchUs])];
      yield ["A search that finds nothing, CPU µs per MB", ...growth([small.missUs, large.missUs])];
      const rise = large.keptMb - small.keptMb;
      const kept = [small.keptMb, large.keptMb, rise].map((megabytes) => megabytes.toFixed(1));
      yield ["Heap MB kept while its result is held", ...kept, verdict("+5", rise <= 5)];
    },
  },

  waiting: {
    heading: ["Waiting", "Wall time", "Target"],
    async *rows(measure) {
      const ms = await measure("wakeUpMs");
      yield ["A worker's last reply to its collector's return", `${figure(ms)} ms`, verdict("2 ms", ms < 2)];
      const [one, four, ratio = "", target = ""] = growth(await measure("sideBySideMs"), 1.05);
      yield ["Four equal background workers against one", `${four} ms against ${one} ms, ${ratio}`, target];
    },
  },

  conversation: {
    heading: ["One conversation", "Early", "Late", "Change", "Target"],
    async *rows(measure) {
      const [short, long] = [await measure("conversationMb", 50), await measure("conversationMb", 500)];
      const change = `+${figure(long - short)}`;
      yield ["Disk MB after 50 and 500 turns of 1 KB", figure(short), figure(long), change, verdict("3 MB", long <= 3)];
      yield ["Turn 50 and turn 2,000, CPU µs", ...growth(await measure("turnCosts", 50, 2000))];
    },
  },

  each: {
    heading: ["`delegateEach`", "1,000 items", "100,000 items", "Change", "Target"],
    async *rows(measure) {
      const [few, many] = [await measure("eachHeapMb", batch), await measure("eachHeapMb", stored)];
      yield ["Heap MB", figure(few), figure(many), figure(many - few), verdict("+20", many - few <= 20)];
    },
  },

  worktree: {
    heading: ["20,000 files, wall ms", "git", "Legate", "Ratio", "Target"],
    async *rows(measure) {
      const { begin, end } = await measure("worktreeMs", 20_000);
      yield ["`git worktree add`, and a worker's first write", ...growth(begin, 1.5)];
      yield ["`git worktree remove`, and a merge with its removal", ...growth(end).with(3, "")];
    },
  },

  features: {
    heading: ["Feature", "Usual N", "CPU µs per", "At N", "At 10 N", "Growth", "Target"],
    async *rows(measure, wanted) {
      for (const [id, { title, usual, unit }] of Object.entries(features)) {
        if (wanted.length > 0 && !wanted.includes(id)) continue;
        const failed = (error: Error): string[] => {
          process.exitCode = 1;
          return ["", "", "", `MISSED, since it failed: ${error.message.replace(/\s+/g, " ")}`];
        };
        yield [title, figure(usual), unit, ...(await measure("grow", id).then(growth, failed))];
      }
    },
  },
};
