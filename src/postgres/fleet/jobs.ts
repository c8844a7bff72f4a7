import type { Tenant } from "../../core/dispatcher.ts";

/** Every slot is an active job. A job asks for one for a run that any node may take, or on behalf of one node. */
export type JobData = { runId: string } | { holder: string };

export interface NewJob {
  id: string;
  data: JobData;
  tenant: Tenant;
  /** Goes ahead of all new work. */
  urgent: boolean;
}

/** Whoever has an active job's token may renew and finish it. */
export interface JobLock {
  id: string;
  token: string;
}

export interface ActiveJob extends JobLock {
  data: JobData;
  /** How often it has been fetched. */
  attempts: number;
  /** No later than its lock began. */
  lockedAt: number;
}

export interface Fetched {
  jobs: ActiveJob[];
  /** When the first job that was put off is due, or `Infinity`. */
  dueAt: number;
}

/** A run's epoch rises whenever it changes hands, so each time that it is offered, it is under a new id. */
export const jobIdOf = (runId: string, epoch: number): string => `${runId}-${epoch}`;
