import type { Budget } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import type { Spend, Usage } from "../core/usage.ts";
import { chargeAccount, dayOf, lockCeiling } from "./accounts.ts";
import { runsCounter, setCeiling } from "./counters.ts";
import { all, execute, isAlive, notify, one, topics } from "./sql.ts";

export interface BudgetRow extends Spend {
  id: string;
  maxRequests: number | null;
  maxTokens: number | null;
  maxCost: number | null;
  /** Kept back from workers, for the answer of the run that owns the budget. */
  heldRequests: number;
  heldTokens: number;
  heldCost: number;
  /** Whether a run has had to stop for want of it. */
  starved: 0 | 1;
  /** The latest count of its rivals that is worth keeping, and how many requests had been made by then. */
  lastCount?: number | null;
  countedAt?: number | null;
}

const leastCountKept = 16;
const reuseOfCount = 0.25;

const budgetById = `SELECT id, max_requests AS "maxRequests", max_tokens AS "maxTokens", max_cost AS "maxCost", requests, tokens,
  cost, held_requests AS "heldRequests", held_tokens AS "heldTokens", held_cost AS "heldCost", starved,
  last_count AS "lastCount", counted_at AS "countedAt" FROM budgets WHERE id = ?`;
const lockedBudgetById = `${budgetById} FOR UPDATE`;

/** Infinity is stored as no limit. */
function ceiling(limit: number | null | undefined): number | null {
  return Number.isFinite(limit) ? (limit as number) : null;
}

export function* createBudget(id: string, { maxRequests, maxTokens, maxCostUsd }: Budget): Operation<void> {
  yield* execute(
    "INSERT INTO budgets (id, max_requests, max_tokens, max_cost) VALUES (?, ?, ?, ?)",
    id,
    ceiling(maxRequests),
    ceiling(maxTokens),
    ceiling(maxCostUsd),
  );
}

export function* readBudget(id: string, forUpdate = false): Operation<BudgetRow | undefined> {
  return yield* one<BudgetRow>(forUpdate ? lockedBudgetById : budgetById, id);
}

/** Replaces the limits that are given. What was spent stays spent. */
export function* raiseBudget(id: string, budget: Budget): Operation<void> {
  if (budget.maxRuns !== undefined)
    yield* setCeiling(id, runsCounter, Math.min(budget.maxRuns, Number.MAX_SAFE_INTEGER));
  const row = yield* readBudget(id, true);
  if (!row) return;
  yield* execute(
    "UPDATE budgets SET max_requests = ?, max_tokens = ?, max_cost = ?, held_requests = 1, starved = 0 WHERE id = ?",
    ceiling(budget.maxRequests ?? row.maxRequests),
    ceiling(budget.maxTokens ?? row.maxTokens),
    ceiling(budget.maxCostUsd ?? row.maxCost),
    id,
  );
}

/** Whether a run that has answered leaves work undone that one of its budgets, or its account's ceiling, stopped. */
export function* leavesStarved(runId: string, budgetIds: readonly string[], hasAccount = false): Operation<boolean> {
  const paused = "SELECT 1 FROM runs WHERE parent_id = ? AND phase = 'paused' AND stop_reason = 'budget'";
  for (const id of budgetIds.toReversed()) {
    if ((yield* readBudget(id))?.starved !== 1) continue;
    return id === runId || (yield* one(`${paused} LIMIT 1`, runId)) !== undefined;
  }
  const byOwnBudget = "SELECT 1 FROM budgets WHERE budgets.id = runs.id AND starved = 1";
  return hasAccount && (yield* one(`${paused} AND NOT EXISTS (${byOwnBudget}) LIMIT 1`, runId)) !== undefined;
}

export interface BudgetState extends BudgetRow {
  /** The calls in flight, whose settling may give something back. Left at 0 if it has plenty for all. */
  open: number;
  /** About how many runs under it want to make calls, or 1 if it has plenty for all. */
  rivals: number;
  /** Set for an account's ceiling, whose rivals are not counted. */
  isAccount?: true;
}

/** The part of a charge that is for output, and the price of each token of it. */
export interface OutputCharge {
  tokens: number;
  price: number;
}

/** When a call was reserved, and for an account on which of its days. Format 1 kept none of this. */
type Terms = Partial<OutputCharge> & { at?: number; day?: number };

/** A call's charge on one budget or account. */
interface Reservation {
  id: string;
  terms: Terms;
}

/** The most output that a call is taken to have been billed when it ends after `ms` with no count. */
export function mostWrittenIn(ms: number, seenBytes = 0): number {
  const underWay = 2048;
  const tokensPerMs = 0.25;
  return underWay + Math.max(seenBytes, Math.ceil(ms * tokensPerMs));
}

/** Lets `decide` look at the budgets, and charges what it grants at once. Settling gives back what was not used. */
export function* reserve<Decision extends { charge?: Spend; output?: OutputCharge; starved?: readonly string[] }>(
  runId: string,
  budgetIds: readonly string[],
  decide: (budgets: BudgetState[]) => Decision,
  isScarce: (budget: BudgetRow) => boolean = () => true,
  account?: { id: string; now: number },
): Operation<Decision> {
  const budgets: BudgetState[] = account ? [yield* stateOfAccount(account.id, account.now)] : [];
  for (const id of budgetIds) {
    const row = yield* readBudget(id, true);
    if (row) budgets.push({ ...row, open: 0, rivals: 1 });
  }
  for (const budget of budgets) {
    if (!isScarce(budget)) continue;
    budget.open = yield* callsInFlight(budget.id);
    if (!budget.isAccount) budget.rivals = yield* rivalsFor(runId, budget);
  }
  const decision = decide(budgets);
  for (const id of decision.starved ?? []) yield* execute("UPDATE budgets SET starved = 1 WHERE id = ?", id);
  if (!decision.charge) return decision;
  // A provider writes in real time, whatever the host's clock says.
  const at = Date.now();
  for (const { id, isAccount } of budgets) {
    const terms: Terms = { ...decision.output, at, day: isAccount && account && dayOf(account.now) };
    yield* charge({ id, terms }, decision.charge);
    const sql = "INSERT INTO reservations (run_id, budget_id, terms) VALUES (?, ?, ?)";
    yield* execute(sql, runId, id, JSON.stringify(terms));
  }
  return decision;
}

/** An account with no ceiling is charged all the same, since it may be given one. */
function* stateOfAccount(id: string, now: number): Operation<BudgetState> {
  const spent = yield* lockCeiling(id, now);
  const { maxRequests = null, maxTokens = null, maxCostUsd = null, requests = 0, tokens = 0, cost = 0 } = spent ?? {};
  const row = { id, maxRequests, maxTokens, maxCost: maxCostUsd, requests, tokens, cost };
  return { ...row, heldRequests: 0, heldTokens: 0, heldCost: 0, starved: 0, open: 0, rivals: 1, isAccount: true };
}

/** A dead node's call never settles, and its run may be one that nobody takes over soon, such as a paused one. */
function* callsInFlight(id: string): Operation<number> {
  // There may be thousands, and one living call is enough to be worth waiting for.
  const latest = yield* one<{ owner: string | null; calls: number }>(
    `SELECT calls, (SELECT owner FROM runs WHERE id = latest) AS owner
     FROM (SELECT COUNT(*) AS calls, MAX(run_id) AS latest FROM reservations WHERE budget_id = ?) AS open`,
    id,
  );
  if (!latest?.calls) return 0;
  if (yield* isAlive(latest.owner)) return latest.calls;
  const nodes = yield* all<{ owner: string | null; calls: number }>(
    "SELECT owner, COUNT(*) AS calls FROM reservations CROSS JOIN runs WHERE id = run_id AND budget_id = ? GROUP BY owner",
    id,
  );
  let open = 0;
  for (const { owner, calls } of nodes) if (yield* isAlive(owner)) open += calls;
  return open;
}

/**
 * The queued and running runs under a budget, leaving out those that have such runs of their own to wait for. Counting
 * costs as much as there are runs, so a large count stands for a number of calls in proportion to it.
 */
function* rivalsFor(asker: string, { id, requests, open, lastCount, countedAt }: BudgetState): Operation<number> {
  if (lastCount && Math.abs(requests - (countedAt ?? 0)) < lastCount * reuseOfCount) {
    // A supervisor asks when its workers have ended, and ending takes no call.
    const isSupervisor =
      asker === id || (open === 0 && (yield* one("SELECT 1 FROM runs WHERE parent_id = ? LIMIT 1", asker)));
    if (!isSupervisor) return lastCount;
  }
  const row = yield* one<{ count: number }>(
    `WITH RECURSIVE below (id, parent_id) AS (
       SELECT id, parent_id FROM runs WHERE id = ?
       UNION ALL SELECT runs.id, runs.parent_id FROM below CROSS JOIN runs
         WHERE runs.parent_id = below.id AND runs.ended_at IS NULL AND runs.metered = 1 AND runs.phase <> 'paused')
     SELECT COUNT(*) - COUNT(DISTINCT CASE WHEN id <> ? THEN parent_id END) AS count FROM below`,
    id,
    id,
  );
  const count = row?.count ?? 1;
  const kept = count >= leastCountKept ? count : null;
  if (kept !== null || lastCount)
    yield* execute("UPDATE budgets SET last_count = ?, counted_at = ? WHERE id = ?", kept, requests, id);
  return count;
}

function* charge({ id, terms }: Reservation, spend: Spend, usage?: Usage): Operation<void> {
  if (terms.day !== undefined) return yield* chargeAccount(id, terms.day, spend, usage);
  const { requests, tokens, cost } = spend;
  yield* execute(
    "UPDATE budgets SET requests = requests + ?, tokens = tokens + ?, cost = cost + ? WHERE id = ?",
    requests,
    tokens,
    cost,
    id,
  );
}

/** Corrects the run's open charge by `change`. `hold` says what its own budget, if it has one, must keep for it. */
export function* settleReservation(
  runId: string,
  change: Spend,
  hold: (budget: BudgetRow) => Spend,
  usage?: Usage,
): Operation<void> {
  for (const reservation of yield* closeReservations(runId)) {
    yield* charge(reservation, change, usage);
    const own = reservation.id === runId ? yield* readBudget(runId) : undefined;
    if (own) yield* setHold(runId, hold(own));
  }
}

/** Closes the reservation of a call that a crash cut off, and gives back the output that it had no time to write. */
export function* dropReservations(runId: string): Operation<void> {
  for (const reservation of yield* closeReservations(runId)) {
    const { tokens = 0, price = 0, at = 0 } = reservation.terms;
    const unwritten = tokens - mostWrittenIn(Date.now() - at);
    if (unwritten > 0) yield* charge(reservation, { requests: 0, tokens: -unwritten, cost: -unwritten * price });
  }
}

/** Gives the budgets that the run's reservation was on, outermost first. */
function* closeReservations(runId: string): Operation<Reservation[]> {
  const sql = "SELECT budget_id AS id, terms FROM reservations WHERE run_id = ? FOR UPDATE";
  const rows = yield* all<{ id: string; terms: string | null }>(sql, runId);
  if (rows.length > 0) yield* execute("DELETE FROM reservations WHERE run_id = ?", runId);
  rows.sort((one, other) => (one.id < other.id ? -1 : 1));
  for (const { id } of rows) yield* notify(topics.budget(id));
  return rows.map(({ id, terms }) => ({ id, terms: JSON.parse(terms ?? "{}") }));
}

function* setHold(id: string, { requests, tokens, cost }: Spend): Operation<void> {
  yield* execute(
    "UPDATE budgets SET held_requests = ?, held_tokens = ?, held_cost = ? WHERE id = ?",
    requests,
    tokens,
    cost,
    id,
  );
}

export function* releaseHold(id: string): Operation<void> {
  yield* setHold(id, { requests: 0, tokens: 0, cost: 0 });
}
