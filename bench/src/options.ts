import { parseArgs } from "node:util";
import { type ContenderId, contenders } from "./contenders/index.ts";
import { type Workload, type WorkloadId, workloads } from "./workloads.ts";

export interface Options {
  workloads: WorkloadId[];
  contenders: ContenderId[];
  repeats: number;
  longer: number;
  roundLimitSeconds: number;
  profile: boolean;
}

const allWorkloads = Object.keys(workloads) as WorkloadId[];
const allContenders = Object.keys(contenders) as ContenderId[];
const quickWorkloads: WorkloadId[] = ["plain", "streamed"];
const quickContenders: ContenderId[] = ["legate", "ai-sdk", "openai-agents"];

const USAGE = `Usage: npm run bench -- [options]

With no options, runs ${quickWorkloads.join(" and ")} for ${quickContenders.join(", ")}.

  --all              every workload and contender
  --workloads a,b    ${allWorkloads.join(", ")}
  --contenders a,b   ${allContenders.join(", ")}
  --repeats n        fresh processes for each contender (default 3)
  --longer n         n times as many rounds, to warm up and to measure (default 1)
  --limit seconds    the longest that one round may take (default 90)
  --profile          profile Legate's measured rounds, in place of comparing`;

function pick<Id extends string>(option: string, list: string | undefined, known: Id[]): Id[] | undefined {
  const ids = list?.split(",").map((id) => id.trim() as Id);
  const unknown = ids?.find((id) => !known.includes(id));
  if (unknown !== undefined) throw new Error(`--${option} has no "${unknown}".`);
  return ids && known.filter((id) => ids.includes(id));
}

function wholeNumber(option: string, text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new Error(`--${option} takes a number from 1 to 999999, not "${text}".`);
  return Number(text);
}

function parse(): Options {
  const { values } = parseArgs({
    options: {
      all: { type: "boolean" },
      workloads: { type: "string" },
      contenders: { type: "string" },
      repeats: { type: "string", default: "3" },
      longer: { type: "string", default: "1" },
      limit: { type: "string", default: "90" },
      profile: { type: "boolean", default: false },
      help: { type: "boolean" },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  const quick = !values.all && !values.workloads;
  const options = {
    workloads: pick("workloads", values.workloads, allWorkloads) ?? (quick ? quickWorkloads : allWorkloads),
    contenders: pick("contenders", values.contenders, allContenders) ?? (quick ? quickContenders : allContenders),
    repeats: wholeNumber("repeats", values.repeats),
    longer: wholeNumber("longer", values.longer),
    roundLimitSeconds: wholeNumber("limit", values.limit),
    profile: values.profile,
  };
  if (options.profile) options.contenders = options.contenders.filter((id) => contenders[id].role === "legate");
  options.workloads = options.workloads.filter((id) => entrants(id, options).length > 0);
  if (options.workloads.length === 0) throw new Error("None of those contenders takes part in those workloads.");
  return options;
}

/** A workload at the chosen length. Its targets are for the usual one alone. */
export function workloadOf(id: WorkloadId, { longer }: Options): Workload {
  const usual: Workload = workloads[id];
  if (longer === 1 || usual.kind !== "steps") return usual;
  const [warmUpRounds, rounds] = [usual.warmUpRounds * longer, usual.rounds * longer];
  return { ...usual, warmUpRounds, rounds, targets: {}, mostOverFloor: undefined };
}

/** The chosen contenders that take part in a workload. */
export function entrants(workload: WorkloadId, options: Options): ContenderId[] {
  return workloads[workload].contenders.filter((id) => options.contenders.includes(id));
}

export function readOptions(): Options {
  try {
    return parse();
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}
