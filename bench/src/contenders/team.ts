export interface TeamOptions {
  baseURL: string;
  /** All of them must be allowed to run at once. */
  workers: number;
  /** Whether the workers and the supervisor stream. */
  streamed: boolean;
  maxSteps: number;
}

/** Runs one turn of a supervisor that has one sub-agent, and gives its answer. `onText` hears every agent's deltas. */
export type Team = (signal: AbortSignal, onText: (delta: string) => void) => Promise<string>;
