import type { Operation } from "../core/store.ts";
import { indexStoredRuns } from "./search.ts";
import type { Dialect } from "./sql.ts";

/** What format 2 adds to format 1, on both databases. */
export const formatTwo = ({ key }: Dialect): (string | Operation<void>)[] => [
  // The first turn of the conversation that a turn continues.
  `ALTER TABLE runs ADD COLUMN conversation ${key}`,
  "CREATE INDEX runs_by_conversation ON runs (conversation, id) WHERE conversation IS NOT NULL",
  "ALTER TABLE runs ADD COLUMN cache_write BIGINT NOT NULL DEFAULT 0",
  "ALTER TABLE runs ADD COLUMN cache_saved DOUBLE PRECISION",
  "ALTER TABLE runs ADD COLUMN cost_partial INTEGER NOT NULL DEFAULT 0",
  // What a call that a crash cut off can be refunded.
  "ALTER TABLE reservations ADD COLUMN terms TEXT",
  // What nodes must agree on before they call a provider: its rate limits, and who is writing a prefix to its cache.
  `CREATE TABLE traffic (id ${key} PRIMARY KEY, state TEXT NOT NULL, expires_at BIGINT NOT NULL)`,
  "CREATE INDEX traffic_by_expiry ON traffic (expires_at)",
  `CREATE TABLE run_words (run_id ${key} PRIMARY KEY, words TEXT NOT NULL)`,
  indexStoredRuns(),
  // Whether any of the run's calls was refused.
  "ALTER TABLE runs ADD COLUMN refused INTEGER NOT NULL DEFAULT 0",
  `UPDATE runs SET refused = 1 WHERE id IN (SELECT run_id FROM entries
    WHERE body LIKE '{"type":"result"%"isError":true,"code":"%' AND body NOT LIKE '%"isError":true,"code":"failed"%')`,
];
