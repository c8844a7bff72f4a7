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
  // Whether a budget may bind the run. Those that are at work are counted, to share out what it has left.
  "ALTER TABLE runs ADD COLUMN metered INTEGER NOT NULL DEFAULT 1",
  "CREATE INDEX open_metered_runs ON runs (parent_id) WHERE ended_at IS NULL AND metered = 1",
  "ALTER TABLE budgets ADD COLUMN last_count INTEGER",
  "ALTER TABLE budgets ADD COLUMN counted_at BIGINT",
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
  `ALTER TABLE runs ADD COLUMN account ${key}`,
  "CREATE INDEX runs_by_account ON runs (account, id) WHERE account IS NOT NULL",
  // `head` is the latest turn of its one conversation. `feed` counts its events, from when it is first used as one.
  `CREATE TABLE sessions (host ${key} NOT NULL, session ${key} NOT NULL, account ${key}, head ${key}, feed BIGINT,
    PRIMARY KEY (host, session)) ${compact}`,
  "CREATE INDEX sessions_by_account ON sessions (account) WHERE account IS NOT NULL",
  // Whether the run's session has a feed.
  "ALTER TABLE runs ADD COLUMN fed INTEGER NOT NULL DEFAULT 0",
  // The order of a session's events. Each is an entry of a journal, or else a `body`.
  `CREATE TABLE feed (host ${key} NOT NULL, session ${key} NOT NULL, seq BIGINT NOT NULL, run_id ${key} NOT NULL,
    entry INTEGER, body TEXT, PRIMARY KEY (host, session, seq)) ${compact}`,
  "CREATE INDEX feed_by_run ON feed (run_id, seq)",
  `CREATE TABLE run_keys (id ${key} PRIMARY KEY, run_id ${key} NOT NULL, worker_id TEXT, digest TEXT NOT NULL) ${compact}`,
  "CREATE INDEX run_keys_by_run ON run_keys (run_id)",
  // For a checklist of one conversation in the default session, which may have no run to be pruned with.
  "ALTER TABLE checklists ADD COLUMN edited_at BIGINT",
  "CREATE INDEX checklists_by_age ON checklists (edited_at) WHERE edited_at IS NOT NULL",
  "ALTER TABLE approvals ADD COLUMN question INTEGER NOT NULL DEFAULT 0",
  // Erasure goes session by session. The artifacts that begin with "a." belong to no run.
  "CREATE INDEX approvals_by_session ON approvals (session)",
  "CREATE INDEX artifacts_of_no_run ON artifacts (session) WHERE id > 'a.' AND id < 'a/'",
  // An account's ceiling, and what it has spent on each day. Its id is a digest, so that no name outlives an erasure.
  `CREATE TABLE account_budgets (id ${key} PRIMARY KEY, budget TEXT NOT NULL)`,
  `CREATE TABLE account_days (id ${key} NOT NULL, day INTEGER NOT NULL, requests BIGINT NOT NULL, tokens BIGINT NOT NULL,
    cost DOUBLE PRECISION NOT NULL, usage TEXT, PRIMARY KEY (id, day))`,
];
