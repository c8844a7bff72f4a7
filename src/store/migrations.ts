import { LegateError } from "../core/errors.ts";
import type { Operation } from "../core/store.ts";
import { formatTwo } from "./format-2.ts";
import { type Dialect, execute, one } from "./sql.ts";

/** Statements, and operations for what SQL alone cannot do. */
type Migration = (dialect: Dialect) => (string | Operation<void>)[];

const first: Migration = ({ key, compact }) => [
  `CREATE TABLE runs (
    id ${key} PRIMARY KEY, host ${key} NOT NULL, session ${key} NOT NULL, tree_id ${key} NOT NULL, parent_id ${key},
    turn_id ${key} NOT NULL, kind TEXT NOT NULL, agent_id ${key} NOT NULL, label TEXT NOT NULL, worker_id TEXT,
    depth INTEGER NOT NULL, fingerprint ${key}, phase TEXT NOT NULL, status TEXT, stop_reason TEXT,
    owner ${key}, epoch INTEGER NOT NULL DEFAULT 0, cancel TEXT, mail INTEGER NOT NULL DEFAULT 0, outcome_seq INTEGER,
    counted TEXT, created_at BIGINT NOT NULL, started_at BIGINT, ended_at BIGINT, expires_at BIGINT,
    input BIGINT NOT NULL DEFAULT 0, output BIGINT NOT NULL DEFAULT 0, cached_input BIGINT NOT NULL DEFAULT 0,
    requests BIGINT NOT NULL DEFAULT 0, cost DOUBLE PRECISION) ${compact}`,
  // Between indexes that look equally good SQLite picks the later, so the narrower ones come later.
  "CREATE INDEX runs_by_agent ON runs (agent_id, id)",
  "CREATE INDEX runs_by_session ON runs (session, id)",
  "CREATE INDEX troubled_runs ON runs (status, id) WHERE status <> 'completed'",
  "CREATE INDEX runs_by_parent ON runs (parent_id, id)",
  "CREATE INDEX runs_by_tree ON runs (tree_id, id)",
  "CREATE INDEX newest_open_runs ON runs (ended_at, id) WHERE ended_at IS NULL",
  "CREATE INDEX open_runs ON runs (host, session, agent_id, fingerprint) WHERE ended_at IS NULL",
  `CREATE TABLE entries (run_id ${key} NOT NULL, seq INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_id, seq))`,
  `CREATE TABLE callers (
    caller_id ${key} NOT NULL, call_key ${key} NOT NULL, run_id ${key} NOT NULL, worker_id TEXT,
    joined INTEGER NOT NULL, waiting INTEGER NOT NULL, created_at BIGINT NOT NULL,
    PRIMARY KEY (caller_id, call_key)) ${compact}`,
  "CREATE INDEX callers_by_run ON callers (run_id)",
  `CREATE TABLE workers (
    host ${key} NOT NULL, worker_id ${key} NOT NULL, inbox ${key} NOT NULL, run_id ${key} NOT NULL, label TEXT NOT NULL,
    node ${key} NOT NULL, fingerprint ${key}, landed BIGINT, claimed_by ${key},
    PRIMARY KEY (host, worker_id)) ${compact}`,
  "CREATE INDEX workers_by_run ON workers (run_id)",
  "CREATE INDEX unclaimed_workers ON workers (host, inbox, landed) WHERE claimed_by IS NULL",
  "CREATE INDEX repeatable_workers ON workers (fingerprint) WHERE claimed_by IS NULL AND fingerprint IS NOT NULL",
  "CREATE INDEX claimed_workers ON workers (claimed_by) WHERE claimed_by IS NOT NULL",
  `CREATE TABLE inboxes (
    host ${key} NOT NULL, inbox ${key} NOT NULL, pending BIGINT NOT NULL, ready BIGINT NOT NULL, landed BIGINT NOT NULL,
    joins BIGINT NOT NULL DEFAULT 0, PRIMARY KEY (host, inbox)) ${compact}`,
  `CREATE TABLE counters (
    scope ${key} NOT NULL, name ${key} NOT NULL, value BIGINT NOT NULL, ceiling BIGINT,
    PRIMARY KEY (scope, name)) ${compact}`,
  `CREATE TABLE budgets (
    id ${key} PRIMARY KEY, max_requests BIGINT, max_tokens BIGINT, max_cost DOUBLE PRECISION,
    requests BIGINT NOT NULL DEFAULT 0, tokens BIGINT NOT NULL DEFAULT 0, cost DOUBLE PRECISION NOT NULL DEFAULT 0,
    held_requests INTEGER NOT NULL DEFAULT 1, held_tokens BIGINT NOT NULL DEFAULT 0,
    held_cost DOUBLE PRECISION NOT NULL DEFAULT 0, starved INTEGER NOT NULL DEFAULT 0) ${compact}`,
  `CREATE TABLE reservations (
    run_id ${key} NOT NULL, budget_id ${key} NOT NULL, PRIMARY KEY (run_id, budget_id)) ${compact}`,
  "CREATE INDEX reservations_by_budget ON reservations (budget_id)",
  `CREATE TABLE mail (run_id ${key} NOT NULL, seq INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_id, seq))`,
  `CREATE TABLE approvals (
    id ${key} PRIMARY KEY, host ${key} NOT NULL, session ${key} NOT NULL, request TEXT NOT NULL, decision TEXT,
    lapses_with ${key})`,
  "CREATE INDEX open_approvals ON approvals (host, session, id) WHERE decision IS NULL",
  `CREATE TABLE claims (
    resource ${key} NOT NULL, holder ${key} NOT NULL, host ${key} NOT NULL, session ${key} NOT NULL,
    label TEXT NOT NULL, lapses_with ${key}, PRIMARY KEY (resource, holder))`,
  "CREATE INDEX claims_by_holder ON claims (holder)",
  `CREATE TABLE checklists (
    host ${key} NOT NULL, scope ${key} NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (host, scope, number))`,
  `CREATE TABLE pools (node ${key} PRIMARY KEY, pool TEXT NOT NULL, capacity INTEGER NOT NULL) ${compact}`,
  `CREATE TABLE artifacts (
    id ${key} NOT NULL, part INTEGER NOT NULL, host ${key} NOT NULL, session ${key} NOT NULL, size BIGINT NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (id, part))`,
];

/** The format version is the number of these that a store has had. A released one is never edited. */
export const migrations: readonly Migration[] = [first, formatTwo];

/** Adds what only one database has to the steps, by the format that brings it. These too are never edited once released. */
export function migrationsWith(own: Record<number, string[]>): Migration[] {
  return migrations.map((shared, index) => (dialect) => [...shared(dialect), ...(own[index + 1] ?? [])]);
}

/** Brings a store to today's format. The driver keeps other nodes from opening it meanwhile, and says if any has it open. */
export function* migrate(
  dialect: Dialect,
  where: string,
  known: readonly Migration[],
  isInUse = false,
): Operation<void> {
  yield* execute("CREATE TABLE IF NOT EXISTS legate_format (version INTEGER NOT NULL)");
  const version = yield* formatVersion(where, known);
  if (version === known.length) return;
  // A node checks the format only as it opens the store, so an older one would go on to misread what this one writes.
  if (isInUse && version > 0) {
    throw new LegateError(
      "store-error",
      `The store ${where} has format ${version}, and an earlier Legate still has it open. Stop every such process, ` +
        "and this one can upgrade it. Nothing was changed.",
    );
  }
  for (const migration of known.slice(version)) {
    for (const step of migration(dialect)) yield* typeof step === "string" ? execute(step) : step;
  }
  yield* execute("DELETE FROM legate_format");
  yield* execute("INSERT INTO legate_format (version) VALUES (?)", known.length);
}

/** Refuses a store that a newer release has written. */
export function* formatVersion(where: string, known: readonly Migration[] = migrations): Operation<number> {
  const version = (yield* one<{ version: number }>("SELECT version FROM legate_format"))?.version ?? 0;
  if (version <= known.length) return version;
  throw new LegateError(
    "store-error",
    `The store ${where} has format ${version}, from a newer Legate; this one reads up to ${known.length}. ` +
      "Upgrade Legate, or name another store. Nothing was changed.",
  );
}
