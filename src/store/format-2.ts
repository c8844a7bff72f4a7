import type { Operation } from "../core/store.ts";
import { indexStoredRuns } from "./search.ts";
import type { Dialect } from "./sql.ts";

/** What format 2 adds to format 1, on both databases. */
export const formatTwo = ({ key, compact }: Dialect): (string | Operation<void>)[] => [
  // The first turn of the run's conversation, where that is not the run's own turn.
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
  // The totals of the default session, whose conversations now each have an inbox.
  `INSERT INTO inboxes (host, inbox, pending, ready, landed, joins)
    SELECT host, 'legate:default/', pending, ready, landed, joins FROM inboxes WHERE inbox = 'legate:default'`,
  // A file is kept, in base64, for as long as any run uses it.
  `CREATE TABLE files (id ${key} PRIMARY KEY, host ${key} NOT NULL, session ${key} NOT NULL, part TEXT NOT NULL,
    body TEXT NOT NULL)`,
  `CREATE TABLE file_uses (run_id ${key} NOT NULL, file_id ${key} NOT NULL, PRIMARY KEY (run_id, file_id)) ${compact}`,
  "CREATE INDEX file_uses_by_file ON file_uses (file_id)",
];
