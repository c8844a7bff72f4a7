import type { Budget, RunSpec } from "../core/run.ts";
import { defaultSession } from "../core/session.ts";
import type { Operation } from "../core/store.ts";
import { createBudget } from "./budgets.ts";
import { addLink, type CallLink, findLink, type Linked, wouldDeadlock } from "./callers.ts";
import { type Quota, reserveQuotas } from "./counters.ts";
import { addToFeed, openFeed } from "./feed.ts";
import { type GivenFile, putFiles } from "./files.ts";
import { addWorker, findRepeat } from "./inboxes.ts";
import { addEntry } from "./journal.ts";
import { checkLease, isParked, type Lease } from "./leases.ts";
import { findKeyed, putKey, type RunKey } from "./run-keys.ts";
import { indexRun } from "./search.ts";
import { findSession, openSession } from "./sessions.ts";
import { all, columnText, execute, lock } from "./sql.ts";
import { startBody } from "./start-entry.ts";
import { type Sending, takeHead } from "./turn-order.ts";

export interface Admission {
  runId: string;
  host: string;
  node: string;
  /** Null leaves the run for any node to take. */
  owner: string | null;
  at: number;
  spec: RunSpec;
  link: CallLink;
  callerLease?: Lease;
  /** Open runs of the agent that have this fingerprint are joined. */
  fingerprint?: string;
  /** Only runs whose ids sort after this mark, the caller's latest change, are joined. */
  joinAfter?: string;
  exclusive?: boolean;
  quotas: Quota[];
  budget?: Budget;
  files?: readonly GivenFile[];
  key?: RunKey;
  /** Makes it the next turn of its session's one conversation. */
  sending?: Sending;
  /** Makes it a background worker. One that is still at work with this fingerprint is given back in its place. */
  delivery?: { inbox: string; fingerprint?: string };
}

export type Verdict =
  /** `started` is false for a join, for a repeat of a key, and for a call that was admitted before a crash. */
  | ({ refused?: undefined; started: boolean } & Linked)
  | { refused: "open-handle"; handle: string }
  | { refused: "quota"; quota: Quota }
  | { refused: "cancelled" }
  | { refused: "key" }
  /** Another turn has joined the conversation since this one was planned. */
  | { refused: "moved" }
  /** Its conversation has too many messages to answer. */
  | { refused: "full" }
  | { refused: "account" };

/** Checks for a collision, then the quotas, and reserves all that it checked, in one act. */
export function* admit(admission: Admission): Operation<Verdict> {
  const { runId, host, node, at, spec, link, callerLease, fingerprint, delivery, key, sending } = admission;
  if (callerLease || fingerprint || delivery || key) yield* lock(host, spec.rootSession);
  if (callerLease) {
    if ((yield* checkLease(callerLease)).cancel) return { refused: "cancelled" };
    const earlier = yield* findLink(link);
    if (earlier) return { started: false, ...earlier };
  }
  const open = sending ? openFeed : spec.account !== undefined && spec.rootSession !== defaultSession && openSession;
  if (open && !(yield* open(host, spec.rootSession, spec.account))) return { refused: "account" };
  const keyed = key && (yield* findKeyed(key));
  if (keyed) return keyed.digest === key.digest ? { started: false, ...keyed } : { refused: "key" };

  const place = sending && (yield* takeHead(host, runId, spec, sending));
  if (place === "moved" || place === "full") return { refused: place };
  if (place === "steered") {
    const steered: Linked = { runId: sending?.head as string, workerId: null, joined: 0, createdAt: at };
    if (key) yield* putKey(key, steered);
    return { started: false, ...steered };
  }

  const repeat = delivery?.fingerprint && (yield* findRepeat(delivery.fingerprint, admission.joinAfter));
  if (repeat) return { started: false, ...(yield* addLink(link, { ...repeat, joined: 1, createdAt: at })) };

  const collision = fingerprint ? yield* findCollision(admission, fingerprint) : undefined;
  if (collision && !collision.join) return { refused: "open-handle", handle: collision.id };
  const quota = collision ? undefined : yield* reserveQuotas(admission.quotas);
  if (quota) return { refused: "quota", quota };

  const target = collision?.id ?? runId;
  const workerId = delivery ? yield* addWorker({ host, node, runId: target, label: spec.label, ...delivery }) : null;
  if (!collision) yield* insertRun(admission, workerId);
  const linked = yield* addLink(link, { runId: target, workerId, joined: collision ? 1 : 0, createdAt: at });
  if (key) yield* putKey(key, linked);
  return { started: !collision, ...linked };
}

function* findCollision(
  { host, spec, exclusive, at, joinAfter = "" }: Admission,
  fingerprint: string,
): Operation<{ id: string; join: boolean } | undefined> {
  const open = `SELECT id FROM runs WHERE host = ? AND session = ? AND agent_id = ? AND ended_at IS NULL AND cancel IS NULL`;
  const agent = [host, spec.rootSession, spec.agentId];
  const twins = yield* all<{ id: string }>(`${open} AND fingerprint = ? AND phase <> 'paused'`, ...agent, fingerprint);
  for (const { id } of twins)
    if (id > joinAfter && !(yield* wouldDeadlock(id, spec.ancestors))) return { id, join: true };
  if (!exclusive) return undefined;
  const others = yield* all<{ id: string }>(
    `${open} AND fingerprint IS NOT NULL AND NOT ${isParked("runs")} AND (expires_at IS NULL OR expires_at > ?)`,
    ...agent,
    at,
  );
  for (const { id } of others) if (!(yield* wouldDeadlock(id, spec.ancestors))) return { id, join: false };
  return undefined;
}

function* insertRun(admission: Admission, workerId: string | null): Operation<void> {
  const { runId, at, spec, quotas, budget } = admission;
  const session =
    spec.rootSession === defaultSession ? undefined : yield* findSession(admission.host, spec.rootSession);
  const isFed = session !== undefined && session.feed !== null;
  yield* execute(
    `INSERT INTO runs (id, fed, metered, host, account, session, tree_id, parent_id, turn_id, conversation, kind, agent_id, label, worker_id, depth,
       fingerprint, phase, owner, counted, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued', ?, ?, ?)`,
    runId,
    Number(isFed),
    Number(spec.budgets.length > 0),
    admission.host,
    spec.account ?? null,
    spec.rootSession,
    spec.ancestors[0] ?? runId,
    spec.ancestors.at(-1) ?? null,
    spec.turnId,
    spec.conversation === spec.turnId ? null : spec.conversation,
    spec.kind,
    spec.agentId,
    columnText(spec.label),
    workerId,
    spec.depth,
    admission.fingerprint ?? null,
    admission.owner,
    quotas.length > 0 ? JSON.stringify(quotas.map(({ scope, name }) => [scope, name])) : null,
    at,
  );
  yield* execute(addEntry, runId, 0, startBody(at, spec));
  if (isFed) yield* addToFeed({ host: admission.host, session: spec.rootSession, runId }, [{ entry: 0 }]);
  yield* indexRun(runId, workerId, spec);
  if (admission.files) yield* putFiles(runId, admission.host, spec.rootSession, admission.files);
  if (budget) yield* createBudget(runId, budget);
}
