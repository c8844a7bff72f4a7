import { onAbort } from "../core/abort.ts";
import { callKeys, itemIndex } from "../core/call-key.ts";
import { invalid, is } from "../core/checks.ts";
import { newId } from "../core/ids.ts";
import { fingerprintOf, textOf } from "../core/json.ts";
import { type Budget, isResumable, type Outcome, type WorkerOutcome } from "../core/run.ts";
import type { Schema } from "../core/schema.ts";
import type { Caller } from "../runs/base/caller.ts";
import type { ModelSelection } from "../runs/bindings/model-routes.ts";
import { findVisible } from "../runs/control/access.ts";
import { awaitChild } from "../runs/control/await-child.ts";
import { continueLeg } from "../runs/control/legs.ts";
import { withCurrentData } from "../runs/execute/stored-data.ts";
import { hostCaller, joinAccount, needsAccount } from "../runs/start/host-caller.ts";
import { type Plan, withBudget } from "../runs/start/plan.ts";
import { compileSchema } from "../schemas/compile.ts";
import { noteItem, openBatch, outcomesOfItems } from "../store/batches.ts";
import { count, dropCounters } from "../store/counters.ts";
import { storedOutcome } from "../store/journal.ts";
import { releaseKey } from "../store/run-keys.ts";
import type { AgentName } from "./agent-tool.ts";
import { type DelegationToolOptions, findAgent } from "./background.ts";
import { planItem } from "./each.ts";
import type { DelegationPorts } from "./ports.ts";
import { admitWorker } from "./workers.ts";

/** What `delegateEach` takes. */
export interface DelegateEachOptions<Data = unknown> extends ModelSelection {
  /** Said to every worker, before its item. */
  task: string;
  /** Read only as fast as workers finish. An item that is not text is sent as JSON. */
  items: Iterable<unknown> | AsyncIterable<unknown>;
  /** A registered agent. With `extraction`, it gives each outcome `data`, typed if this is the `name` that `registerAgentTool` gave. */
  agent?: AgentName<Data>;
  tools?: readonly string[];
  /** Names the batch within its session. A rerun does only what is unfinished, even if the list has changed. */
  key?: string;
  account?: string;
  sessionId?: string;
  toolContext?: Record<string, unknown>;
  /** Binds all items together. A rerun's counts what earlier runs have spent. */
  budget?: Budget;
  /** Ends the workers that are at work. If items are left, the batch rejects with its reason. */
  abortSignal?: AbortSignal;
}

/** How one item's worker ended. */
export interface ItemOutcome<Data = unknown> extends WorkerOutcome {
  /** Valid by the agent's extraction schema, or absent. */
  data?: Data;
  /** The item's place in the list, from 0. */
  index: number;
  /** True for `completed` alone. */
  ok: boolean;
}

/**
 * The outcomes of a list's items, to be read once, in the order that they finish. Work keeps only a little ahead of the
 * reader, and leaving the loop ends it, unless `result` has been read.
 */
export interface Batch<Data = unknown> extends AsyncIterable<ItemOutcome<Data>> {
  /** All outcomes, in the items' order. */
  readonly result: Promise<ItemOutcome<Data>[]>;
}

export class RunningBatch implements Batch {
  readonly #ports: DelegationPorts;
  readonly #options: DelegateEachOptions;
  readonly #rules: DelegationToolOptions;
  readonly #caller: Caller;
  readonly #stop = new AbortController();
  readonly #done: Promise<void>;
  /** Where this run of the batch counts equal items. */
  readonly #tally = newId();
  readonly #unread: ItemOutcome[] = [];
  /** The outcomes that came after `result` was asked for, by index. */
  readonly #kept: ItemOutcome[] = [];
  #schema: Schema | undefined;
  /** What every item is asked, which a rerun must agree with. */
  #asked = "";
  #finished = 0;
  #atWork = 0;
  #over = false;
  #result: Promise<ItemOutcome[]> | undefined;
  #change = Promise.resolve();
  #announce = (): void => {};

  constructor(ports: DelegationPorts, options: DelegateEachOptions, rules: DelegationToolOptions) {
    this.#ports = ports;
    this.#options = options;
    this.#rules = rules;
    const caller = hostCaller(ports, { ...options, context: options.toolContext, subject: ["each", options.task] });
    const signals = [this.#stop.signal, ...(caller.ownSignal ? [caller.ownSignal] : [])];
    this.#caller = { ...caller, ownSignal: AbortSignal.any(signals) };
    this.#changed();
    this.#done = ports.node.serve(this.#run()).finally(() => {
      this.#over = true;
      this.#changed();
    });
    // Its failure reaches whoever reads it.
    this.#done.catch(() => {});
  }

  get result(): Promise<ItemOutcome[]> {
    const hasMissed = this.#finished > 0;
    this.#result ??= this.#done.then(() => (hasMissed ? this.#addStored() : this.#kept));
    this.#changed();
    return this.#result;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<ItemOutcome> {
    try {
      while (!this.#over || this.#unread.length > 0) {
        if (this.#unread.length === 0) await this.#change;
        const outcomes = this.#unread.splice(0);
        this.#changed();
        yield* outcomes;
      }
    } finally {
      if (!this.#result && !this.#over) this.#stop.abort();
      if (!this.#result || this.#over) await this.#done;
    }
  }

  /** Outcomes are not kept in case someone asks for them later, so the store gives those that came before. */
  async #addStored(): Promise<ItemOutcome[]> {
    const { run, key, node } = this.#caller;
    for (const { callKey, outcome } of await node.store.read(outcomesOfItems, run?.id ?? "", key)) {
      const index = itemIndex(key, callKey);
      this.#kept[index] ??= itemOutcome(index, await withCurrentData(node.store, outcome, this.#schema));
    }
    return this.#kept;
  }

  #changed(): void {
    this.#announce();
    this.#change = new Promise((resolve) => {
      this.#announce = resolve;
    });
  }

  async #run(): Promise<void> {
    const { node, ownSignal } = this.#caller;
    const stopping = AbortSignal.any([ownSignal as AbortSignal, node.lifetime.signal]);
    const unwatch = onAbort(stopping, () => this.#changed());
    let failure: { error: unknown } | undefined;
    const fail = (error: unknown): void => {
      failure ??= { error };
      // A named host's workers outlive its disposal, for a rerun to take up.
      if (!node.closing) this.#stop.abort();
    };
    try {
      await this.#open();
      let index = 0;
      for await (const item of untilAborted(this.#options.items, stopping)) {
        while (this.#isAhead() && !stopping.aborted) await this.#change;
        // What was done of a list must not pass for the whole of it.
        this.#options.abortSignal?.throwIfAborted();
        if (stopping.aborted || failure) break;
        this.#atWork++;
        void this.#doItem(index++, item)
          .catch(fail)
          .finally(() => {
            this.#atWork--;
            this.#changed();
          });
      }
    } catch (error) {
      // The items that were read before the list failed are seen through.
      failure ??= { error };
    }
    while (this.#atWork > 0) await this.#change;
    unwatch();
    if (this.#options.key !== undefined) await node.store.write(dropCounters, this.#tally);
    if (failure) throw failure.error;
    node.lifetime.signal.throwIfAborted();
  }

  /** Enough are admitted to keep every slot busy, and few enough that a list of any length takes the same memory. */
  #isAhead(): boolean {
    const window = this.#caller.node.dispatcher.stats().capacity * 2 + 8;
    return this.#atWork >= window || (!this.#result && this.#unread.length >= window);
  }

  /** A batch has no run of its own, so its budget and its rows go by an id that a rerun makes again. */
  async #open(): Promise<void> {
    const caller = this.#caller;
    const { node, run } = caller;
    const { task, agent, key, budget = {} } = this.#options;
    const definition =
      agent === undefined ? undefined : findAgent(this.#ports.binder.catalog, caller, agent).definition;
    this.#schema = definition?.extraction?.schema;
    const compiled = this.#schema && (await compileSchema(this.#schema));
    this.#asked = fingerprintOf(task, agent, definition?.instructions, compiled?.json, compiled?.exact);
    if (needsAccount(caller)) await joinAccount(caller);
    const { lineage } = caller;
    const id = key === undefined ? newId() : fingerprintOf(node.host, lineage.account, lineage.rootSession, key);
    const own = withBudget(lineage, id, budget);
    // The default limit on runs is for one tree, and so for each item.
    if (budget.maxRuns === undefined) own.runQuotas = lineage.runQuotas;
    caller.lineage = { ...lineage, ...own, conversation: run ? lineage.conversation : id };
    if (own.budgets.includes(id)) await node.store.write(openBatch, id, budget);
  }

  async #doItem(index: number, given: unknown): Promise<void> {
    const ports = this.#ports;
    const { task, agent, tools, model, provider, key } = this.#options;
    const { store } = ports.node;
    // Its worker would get the bare task, and answer all the same.
    if (given === undefined) throw invalid(`Item ${index} is undefined.`);
    const item = textOf(given);
    is.text(item, `Item ${index}`);
    const caller = { ...this.#caller, key: callKeys.ofItem(this.#caller.key, index) };
    const plan: Plan = {
      ...planItem(ports, caller, { task, item, agent, tools, model, provider }, this.#rules),
      cap: undefined,
    };
    if (key !== undefined) {
      const digest = fingerprintOf(this.#asked, item);
      const occurrence = (await store.write(count, this.#tally, digest)).value;
      plan.key = { name: `${key}\0${digest}\0${occurrence}`, asked: digest, untilSuccess: true };
      plan.settings.batchCall = this.#tally;
    }
    const outcome = itemOutcome(index, await this.#outcomeOf(caller, plan));
    this.#finished++;
    this.#unread.push(outcome);
    if (this.#result) this.#kept[index] = outcome;
  }

  async #outcomeOf(caller: Caller, plan: Plan): Promise<WorkerOutcome> {
    const ports = this.#ports;
    const { store, clock } = ports.node;
    const { runId, started } = await admitWorker(ports, caller, plan, "delegateEach");
    const local = ports.live.get(runId);
    const current = async (stored: Outcome): Promise<WorkerOutcome> =>
      (local?.data !== undefined && "data" in stored
        ? { ...stored, data: local.data }
        : await withCurrentData(store, stored, this.#schema)) as WorkerOutcome;
    if (started) return current(await awaitChild(ports, caller, runId));

    const earlier = await findVisible(caller, runId, "handle");
    if (earlier.phase === "paused" || (earlier.phase === "done" && isResumable(earlier.stopReason)))
      return current(await continueLeg(ports, caller, earlier));
    const stored = await store.read(storedOutcome, runId);
    const outcome = stored && (await current(stored));
    // The schema's rules have changed, and turn its answer down.
    if (outcome?.status !== stored?.status && (await store.write(releaseKey, runId)))
      return this.#outcomeOf(caller, plan);
    await store.write(noteItem, caller.run?.id ?? "", caller.key, runId, clock.now());
    return outcome ?? current(await awaitChild(ports, caller, runId));
  }
}

/** A source that has nothing to give just now must not hold up the batch's end. */
async function* untilAborted(items: DelegateEachOptions["items"], signal: AbortSignal): AsyncGenerator<unknown> {
  if (!(Symbol.asyncIterator in items)) return yield* items;
  const source = items[Symbol.asyncIterator]();
  try {
    for (;;) {
      let unwatch = (): void => {};
      const step = await new Promise<IteratorResult<unknown>>((resolve, reject) => {
        // The loop looks at the signal before it uses an item.
        const stop = (): void => resolve({ done: false, value: undefined });
        if (signal.aborted) return stop();
        unwatch = onAbort(signal, stop);
        source.next().then(resolve, reject);
      }).finally(() => unwatch());
      if (step.done) return;
      yield step.value;
    }
  } finally {
    source.return?.().catch(() => {});
  }
}

function itemOutcome(index: number, outcome: WorkerOutcome): ItemOutcome {
  return { index, ok: outcome.status === "completed", ...outcome };
}
