import type { Delegation } from "../contenders/index.ts";
import { LOOKUP, PAGE_BODY, SUPERVISOR, taskFor, WORKER } from "../scenario.ts";
import type { Job } from "../workloads.ts";
import type { Reply } from "./wire.ts";

/** What one request holds. */
export interface Reading {
  fromWorker: boolean;
  streamed: boolean;
  hasDelegated: boolean;
  /** Whole tool results, in a worker's request. */
  pages: number;
  /** Whole answers of workers, in the supervisor's. */
  answers: number;
}

const DELEGATION_ID = "call_delegation_";
const page = Buffer.from(PAGE_BODY);
const answer = Buffer.from(WORKER.answer);

function count(body: Buffer, text: Buffer): number {
  const head = text.subarray(0, 16);
  let found = 0;
  for (let at = body.indexOf(head); at !== -1; ) {
    const whole = text.equals(body.subarray(at, at + text.length));
    if (whole) found++;
    at = body.indexOf(head, at + (whole ? text.length : 1));
  }
  return found;
}

/** Searches the bytes in place of parsing them, which is cheap and reads every protocol alike. */
export function read(body: Buffer): Reading {
  const fromWorker = body.includes(WORKER.instructions);
  return {
    fromWorker,
    streamed: body.includes('"stream":true'),
    hasDelegated: !fromWorker && body.includes(DELEGATION_ID),
    pages: fromWorker ? count(body, page) : 0,
    answers: fromWorker ? 0 : count(body, answer),
  };
}

export function mustWait(request: Reading, job: Job, { waitTool }: Delegation): boolean {
  return waitTool !== undefined && request.hasDelegated && request.answers < job.workers;
}

/** The scripted model. It keeps no state: the request alone decides the reply. */
export function replyTo(request: Reading, serial: number, job: Job, delegation: Delegation): Reply {
  if (request.fromWorker) {
    if (request.pages >= job.lookups) return { text: WORKER.answer };
    return { calls: [{ id: `call_lookup_${serial}`, name: LOOKUP.name, input: { page: `p${serial}` } }] };
  }
  if (mustWait(request, job, delegation))
    return { calls: [{ id: `call_wait_${serial}`, name: delegation.waitTool as string, input: {} }] };
  if (request.hasDelegated) return { text: SUPERVISOR.answer };
  const calls = Array.from({ length: job.workers }, (_, topic) => ({
    id: `${DELEGATION_ID}${serial}_${topic}`,
    name: delegation.tool,
    input: { [delegation.taskField]: taskFor(topic), ...delegation.otherInput },
  }));
  return { calls };
}
