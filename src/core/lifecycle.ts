/** Which shell commands an agent and its descendants may run, as patterns such as `git diff *`. */
export interface CommandLimit {
  only?: readonly string[];
  never?: readonly string[];
}

/** What an agent's definition asks of the tools that work on files. */
export interface Confinement {
  /** Gives the agent a git worktree of its own, whose changes are merged when it completes. */
  isolation?: "worktree";
  commands?: CommandLimit;
}

export interface RunFacts extends Confinement {
  id: string;
  kind: "turn" | "worker";
  /** The same for the turns of one conversation, and for the items of one list. */
  conversation: string;
  /** Tells apart the calls of a list that has a key, which all have one conversation. */
  batchCall?: string;
  /** Set for an ancestor that is done, as when its worker takes a follow-up. */
  ended?: boolean;
}

/** What a run changed in the files. */
export interface Changes {
  changed: string[];
  /** The paths that could not be merged. */
  conflicts?: string[];
  /** The git ref that holds work which was not merged. */
  kept?: string;
}

/** Lets a set of tools keep something for each run. The runtime calls each distinct one among a run's tools once. */
export interface Lifecycle<Context> {
  /** Added to the run's system prompt. It is not stored. */
  instructions?(context: Context): Promise<string | undefined>;
  /** Names the files, bound to one machine, that a run needs. Only a node that gives the same name may execute it. */
  place?(isolation: Confinement["isolation"]): string | undefined;
  /** Called before a run that had stopped is asked to go on. What it gives is said to the model, and counts as a retry. */
  beforeGoingOn?(context: Context): Promise<string | undefined>;
  /**
   * Called before a run ends for good, and again after a crash. `retry` is said to the model, which then goes on, and
   * `retries` counts how often that has happened. `after` is awaited without a slot, and then this is called again.
   */
  beforeEnd?(
    context: Context,
    end: { completed: boolean; retries: number },
  ): Promise<{ retry: string } | { after: Promise<unknown> } | Changes>;
  /** Called whenever this process stops executing the run. */
  release?(context: Context): Promise<void>;
}
