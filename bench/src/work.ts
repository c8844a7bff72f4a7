import { SUPERVISOR, WORKER } from "./scenario.ts";
import { type Job, stepsOf } from "./workloads.ts";

/** What the server counted in one round. */
export interface Work {
  requests: number;
  streamedRequests: number;
  /** The supervisor's requests while it still lacked answers, which the other counts of requests and answers leave out. */
  waits: number;
  /** Summed over the workers' requests, so a history that was cut short shows. */
  toolResultsSeen: number;
  answersSeen: number;
  requestBytes: number;
  responseBytes: number;
  /** New ones only. */
  connections: number;
  mostOpen: number;
}

/** What the contender handed to its caller in one round. */
export interface Delivery {
  answer: string;
  streamedChars: number;
}

export function noWork(): Work {
  return {
    requests: 0,
    streamedRequests: 0,
    waits: 0,
    toolResultsSeen: 0,
    answersSeen: 0,
    requestBytes: 0,
    responseBytes: 0,
    connections: 0,
    mostOpen: 0,
  };
}

export function wholeRound(job: Job, hearsWorkers: boolean): Partial<Work & Delivery> {
  if (job.chats)
    return { requests: job.workers, streamedRequests: job.workers, streamedChars: job.workers * WORKER.answer.length };
  return {
    requests: stepsOf(job),
    streamedRequests: job.streamed ? stepsOf(job) : 0,
    toolResultsSeen: (job.workers * job.lookups * (job.lookups + 1)) / 2,
    answersSeen: job.workers,
    ...(hearsWorkers && {
      streamedChars: job.streamed ? job.workers * WORKER.answer.length + SUPERVISOR.answer.length : 0,
    }),
    answer: SUPERVISOR.answer,
  };
}

export function cancelledRound(job: Job): Partial<Work> {
  return { requests: job.workers + 1, mostOpen: job.workers };
}

export function requireSameWork<Counts extends object>(done: Counts, expected: Partial<Counts>): void {
  const differences = (Object.keys(expected) as (keyof Counts & string)[])
    .filter((name) => done[name] !== expected[name])
    .map((name) => `${name} ${JSON.stringify(done[name])}, not ${JSON.stringify(expected[name])}`);
  if (differences.length > 0) throw new Error(`did other work: ${differences.join("; ")}`);
}
