export const exitCodes = { completed: 0, failed: 1, badInput: 2, partial: 3, SIGINT: 130, SIGTERM: 143 } as const;

/** Something that the user asked for and can mend. Its message says how. */
export class UsageError extends Error {}
