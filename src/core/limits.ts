const MiB = 1024 * 1024;

/** The sizes past which Legate refuses. Each is far above real use; docs/reference/limits.md explains them. */
export const limits = {
  taskChars: 4 * MiB,
  argumentChars: 4 * MiB,
  jsonDepth: 64,
  responseBytes: 64 * MiB,
  fileBytes: 32 * MiB,
  toolResultChars: 128 * MiB,
  /** How much of a worker's answer goes into its caller's conversation. The rest is in its report. */
  summaryChars: 4000,
  nesting: 64,
  callsPerStep: 10_000,
  queuedRuns: 100_000,
  /** Those of one session's conversation whose turn has not ended. */
  openMessages: 1_000,
  checklistItems: 1_000,
  checklistTextChars: 2_000,
  keyChars: 512,
} as const;
