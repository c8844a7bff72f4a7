import { apis } from "./apis/index.ts";
import { dollarsFor, type Tokens } from "./cache.ts";
import { type Contender, type Job, words } from "./job.ts";
import { type Billed, startBillingServer } from "./server.ts";

export interface Sample {
  dollars: number;
  wallMs: number;
  tokens: Tokens;
  requests: Billed[];
  /** The server's own counts, which have been checked against the job. */
  work: { answers: number; lookups: number; findingsSeen: number };
}

/** Runs a job once on a fresh server. It throws unless the contender did exactly the job's work. */
export async function takeSample(job: Job, contender: Contender): Promise<Sample> {
  const { baseURL, model, requests, refusals, close } = await startBillingServer(job);
  const program = await contender(job, baseURL);
  const startedMs = performance.now();
  const summary = await program.run().catch(String);
  const wallMs = performance.now() - startedMs;
  await program.close?.();
  close();

  const work = { answers: model.answered.length, lookups: model.lookups, findingsSeen: model.findingsSeen };
  const wanted = { answers: job.workers, lookups: job.workers * (job.steps - 1), findingsSeen: job.workers };
  if (refusals.length > 0 || summary !== words.summary) throw new Error(refusals[0] ?? summary);
  if (JSON.stringify(work) !== JSON.stringify(wanted)) throw new Error(`It did other work: ${JSON.stringify(work)}`);

  const sum = (kind: keyof Tokens): number => requests.reduce((total, { tokens }) => total + tokens[kind], 0);
  const tokens = { uncached: sum("uncached"), written: sum("written"), read: sum("read"), output: sum("output") };
  return { dollars: dollarsFor(tokens, apis[job.api].rules), wallMs, tokens, requests, work };
}

/** Runs a small job of the same kind, so that no sample pays for loading code. */
export async function warmUp(job: Job, contender: Contender): Promise<void> {
  await takeSample({ ...job, workers: 2, leads: 0, steps: 1 }, contender);
}
