import type { Dialect } from "./sql.ts";

/** What format 2 adds to format 1, on both databases. */
export const formatTwo = ({ key }: Dialect): string[] => [
  // The first turn of the conversation that a turn continues.
  `ALTER TABLE runs ADD COLUMN conversation ${key}`,
  "CREATE INDEX runs_by_conversation ON runs (conversation, id) WHERE conversation IS NOT NULL",
];
