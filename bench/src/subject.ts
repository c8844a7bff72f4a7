// The measured process. It loads one contender, and runs a round each time that it is asked.
import "./loopback-only.ts";
import { writeFile } from "node:fs/promises";
import type { Session } from "node:inspector/promises";
import { serve } from "./child.ts";
import { type ContenderId, contenders } from "./contenders/index.ts";
import type { Team } from "./contenders/team.ts";
import { clockMs, cpuMs } from "./metrics.ts";
import type { Delivery } from "./work.ts";
import type { Job } from "./workloads.ts";

export interface Round extends Delivery {
  cpuMs: number;
  wallMs: number;
}

let team: Team;
let job: Job;
let controller: AbortController;
let profiler: Session;

const methods = {
  /** Gives the wall time that importing and constructing took. */
  async start(id: ContenderId, toRun: Job, baseURL: string): Promise<number> {
    job = toRun;
    const startedAt = clockMs();
    const { createTeam } = await contenders[id].load();
    // The step cap is far enough away that nobody is told to wrap up.
    team = await createTeam({
      baseURL,
      workers: job.workers,
      streamed: !!job.streamed,
      maxSteps: 2 * job.lookups + 10,
    });
    return clockMs() - startedAt;
  },

  async round(): Promise<Round> {
    controller = new AbortController();
    let streamedChars = 0;
    const before = { cpu: cpuMs(), clock: clockMs() };
    const answer = await team(controller.signal, (text) => {
      streamedChars += text.length;
    });
    // Work that was put off until just after the answer is still this round's.
    await new Promise(setImmediate);
    return { answer, streamedChars, cpuMs: cpuMs() - before.cpu, wallMs: clockMs() - before.clock };
  },

  /** Gives the moment of the abort. */
  cancel(): number {
    const at = clockMs();
    controller.abort();
    return at;
  },

  peakRssMb: (): number => process.resourceUsage().maxRSS / 1024,

  async startProfile(): Promise<void> {
    profiler = new (await import("node:inspector/promises")).Session();
    profiler.connect();
    await profiler.post("Profiler.enable");
    await profiler.post("Profiler.setSamplingInterval", { interval: 200 });
    await profiler.post("Profiler.start");
  },

  async saveProfile(path: string): Promise<void> {
    const { profile } = await profiler.post("Profiler.stop");
    await writeFile(path, JSON.stringify(profile));
  },
};

export type SubjectMethods = typeof methods;
serve(methods);
