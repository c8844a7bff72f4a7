import { onTestFinished } from "vitest";
import type { Executor } from "../../src/core/dispatcher.ts";
import { newId } from "../../src/core/ids.ts";
import type { Outcome, RunSpec } from "../../src/core/run.ts";
import type { Notice, Store } from "../../src/core/store.ts";
import { noUsage } from "../../src/core/usage.ts";
import { type Admission, admit } from "../../src/store/admission.ts";
import { readJournal } from "../../src/store/entries.ts";
import { type Claim, claimOutcomes } from "../../src/store/inboxes.ts";
import { type Settlement, settle } from "../../src/store/journal.ts";
import type { Lease } from "../../src/store/leases.ts";
import { isAlive } from "../../src/store/sql.ts";
import { sqlite } from "../../src/store/sqlite/store.ts";
import { backend } from "../support/backend.ts";

export const host = "suite";
export const session = "s";

type Wish = Partial<Omit<Admission, "spec">> & { spec?: Partial<RunSpec>; parent?: Lease };

/** These nodes execute nothing. */
const executor: Executor = {
  canExecute: async () => false,
  adopt: async () => false,
  evict() {},
  timeOut() {},
  attend() {},
  warn() {},
};

/** One connection to the store, with short forms of the operations that most tests need. */
export class Node {
  readonly id = newId();
  readonly notices: Notice[] = [];
  readonly store: Store;
  #closing: Promise<void> | undefined;

  constructor(option: ReturnType<Awaited<ReturnType<typeof backend.newStore>>["store"]>) {
    const listener = { notice: (notice: Notice) => void this.notices.push(notice), gap() {} };
    this.store = (typeof option === "string" ? sqlite(option) : option).connect({
      node: this.id,
      host,
      listener,
      executor,
    });
  }

  async admit({ spec, parent, ...wish }: Wish = {}) {
    const runId = newId();
    const verdict = await this.store.write(admit, {
      runId,
      host,
      node: this.id,
      owner: this.id,
      at: 1000,
      link: { callerId: parent?.runId ?? "", callKey: `${newId()}/` },
      callerLease: parent,
      quotas: [],
      spec: specOf({ turnId: runId, ancestors: parent ? [parent.runId] : [], ...spec }),
      ...wish,
    });
    return verdict as typeof verdict & { runId: string; workerId: string; started?: boolean };
  }

  async start(wish?: Wish): Promise<Lease> {
    return { runId: (await this.admit(wish)).runId, epoch: 0 };
  }

  async settle(lease: Lease, outcome: Partial<Outcome> = {}, settlement: Partial<Settlement> = {}) {
    const { runId } = lease;
    const seq = (await this.store.read(readJournal, runId)).length;
    const whole: Outcome = {
      runId,
      status: "completed",
      stopReason: "completed",
      content: "done",
      usage: noUsage(),
      toolCallsUsed: 0,
      durationMs: 0,
      ...outcome,
    };
    const place = { host, session, at: 2000, ownsBudget: false };
    return this.store.write(settle, { lease, seq, bodies: [] }, { ...place, outcome: whole, ...settlement });
  }

  pause(lease: Lease, settlement: Partial<Settlement> = {}) {
    return this.settle(lease, { status: "in_progress", stopReason: "step-cap" }, settlement);
  }

  /** Gives the ids of the runs whose outcomes it claimed. */
  async claim(claim: Partial<Claim> = {}) {
    const usual = { host, inbox: session, key: newId(), afterAll: false, maxCount: 1000, maxSize: Infinity };
    const { outcomes } = await this.store.write(claimOutcomes, { ...usual, sizeOf: () => 1, ...claim });
    return outcomes.map(({ runId }) => runId);
  }

  close() {
    this.#closing ??= this.store.close();
    return this.#closing;
  }
}

function specOf(spec: Partial<RunSpec>): RunSpec {
  return {
    kind: "worker",
    agentId: "agent",
    label: "A job",
    task: "A job",
    model: "scripted/model",
    models: [{ name: "scripted/model" }],
    conversation: "",
    agents: [],
    context: {},
    needsSlot: true,
    maxSteps: 5,
    sessionId: session,
    rootSession: session,
    turnId: "",
    depth: 1,
    ancestors: [],
    tools: [],
    excluded: [],
    budgets: [],
    runQuotas: [],
    costBound: false,
    ...spec,
  };
}

/** Two open nodes on one empty store. */
export async function twoNodes(): Promise<[Node, Node]> {
  const place = await backend.newStore(4);
  const nodes: [Node, Node] = [new Node(place.store()), new Node(place.store())];
  onTestFinished(async () => {
    await Promise.all(nodes.map((node) => node.close()));
    await place.remove();
  });
  await Promise.all(nodes.map((node) => node.store.read(isAlive, node.id)));
  return nodes;
}

/** Makes `count` attempts at once, on each node by turns. */
export function race<Result>(nodes: Node[], count: number, attempt: (node: Node, index: number) => Promise<Result>) {
  return Promise.all(Array.from({ length: count }, (_, index) => attempt(nodes[index % nodes.length] as Node, index)));
}

export function note(text: string) {
  return JSON.stringify({ type: "note", at: 1500, kind: "steering", text });
}
