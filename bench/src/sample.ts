import type { ContenderId } from "./contenders/index.ts";
import { type Figures, median, sum } from "./metrics.ts";
import { type Rig, withRig } from "./rig.ts";
import { cancelledRound, requireSameWork, type Work, wholeRound } from "./work.ts";
import { type Job, stepsOf, type Workload } from "./workloads.ts";

/** What one fresh process gave. */
export interface Sample {
  figures: Figures;
  /** The workload's first figure for each round, warm-up included, to show whether it had settled. */
  byRound: number[];
  /** The server's counters for the last round. Every round's were checked. */
  work: Work;
}

export interface SampleOptions {
  roundLimitSeconds: number;
  /** Where to write a CPU profile of the measured rounds. */
  profilePath?: string;
}

/** `cost` is the round's CPU time for each step, or the time that cancelling took. */
type Round = { cost: number; wallMs: number; serverBusyMs: number; work: Work };

async function fullRound({ server, subject, delegation }: Rig, job: Job): Promise<Round> {
  const busyBefore = await server.call("busyMs");
  const round = await subject.call("round");
  const serverBusyMs = (await server.call("busyMs")) - busyBefore;
  const work = await server.call("takeWork");
  requireSameWork({ ...work, ...round }, wholeRound(job, !delegation.waitTool));
  return { cost: round.cpuMs / stepsOf(job), wallMs: round.wallMs, serverBusyMs, work };
}

/** The server leaves every worker's call unanswered. Once all are open, the turn is aborted. */
async function cancelRound({ server, subject }: Rig, job: Job): Promise<Round> {
  const turn = subject.call("round");
  await Promise.race([server.call("untilOpen", job.workers), turn]);
  const cancelledAt = await subject.call("cancel");
  // Some contenders answer an abort by rejecting, and some by resolving.
  const [closedAt] = await Promise.all([server.call("lastClose"), Promise.allSettled([turn])]);
  const work = await server.call("takeWork");
  requireSameWork(work, cancelledRound(job));
  return { cost: closedAt - cancelledAt, wallMs: closedAt - cancelledAt, serverBusyMs: 0, work };
}

function within<T>(seconds: number, round: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`a round took over ${seconds} s`)), seconds * 1000);
    round.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

async function figuresOf(workload: Workload, rig: Rig, first: Round, measured: Round[]): Promise<Figures> {
  const costs = measured.map((round) => round.cost);
  const wallMs = sum(measured.map((round) => round.wallMs));
  switch (workload.kind) {
    case "steps":
      return {
        // A mean, since a median would drop the rounds that pay for garbage collection and checkpoints.
        cpuMs: sum(costs) / costs.length,
        coldCpuMs: first.cost,
        peakRssMb: await rig.subject.call("peakRssMb"),
        roundMs: wallMs / measured.length,
        serverBusyPercent: (100 * sum(measured.map((round) => round.serverBusyMs))) / wallMs,
      };
    case "startup":
      // The second figure shows what was only put off until first use.
      return { startMs: rig.startMs, firstAnswerMs: rig.startMs + first.wallMs };
    case "cancel":
      return { cancelMs: median(costs), coldCancelMs: first.cost };
    case "tokens":
      return (await import("./tokens.ts")).countTokensAdded(await rig.server.call("bodies"));
  }
}

/** Rejects if the contender fails, does other work than the job asks, or passes the time limit. */
export function takeSample(workload: Workload, id: ContenderId, options: SampleOptions): Promise<Sample> {
  const play = workload.kind === "cancel" ? cancelRound : fullRound;
  return withRig(workload, id, async (rig) => {
    const rounds: Round[] = [];
    while (rounds.length < workload.warmUpRounds + workload.rounds) {
      if (options.profilePath && rounds.length === workload.warmUpRounds) await rig.subject.call("startProfile");
      rounds.push(await within(options.roundLimitSeconds, play(rig, workload.job)));
    }
    if (options.profilePath) await rig.subject.call("saveProfile", options.profilePath);
    return {
      figures: await figuresOf(workload, rig, rounds[0] as Round, rounds.slice(workload.warmUpRounds)),
      byRound: rounds.map((round) => round.cost),
      work: (rounds.at(-1) as Round).work,
    };
  });
}
