import assert from "node:assert/strict";
import { setImmediate as tick } from "node:timers/promises";
import { type ApprovalRequest, type DelegateCollectResult, LegateError, type Question, type RunFilter } from "legate";
import type { Command, Program, Scenario } from "./commands.ts";
import { checkAtRest, checkHistory, checkNothingLeft, checkWakes, type Promises, type Sent } from "./invariants.ts";
import { Life, tenants, World } from "./world.ts";

/** The errors that a caller may rightly get in these scenarios. */
const expectedCodes = ["store-error", "disposed", "provider-error", "not-found", "not-allowed"];

/** Plays one scenario against a real host, lets all the work finish, and checks the invariants. */
export class Simulation {
  readonly #world: World;
  readonly #promises: Promises = { budgets: new Map(), steered: [], collected: [], sent: [], collectsCutOff: 0 };
  readonly #calls = new Set<Promise<unknown>>();
  readonly #aborters: AbortController[] = [];
  readonly #scenario: Scenario;
  #life: Life;
  #writeFailed = false;
  /** Whether something has happened since the last rest that may cut off a call which has just finished. */
  #disturbed = false;
  #ids = 0;

  constructor(scenario: Scenario, path: string) {
    this.#scenario = scenario;
    this.#world = new World(path, scenario);
    this.#life = new Life(this.#world);
  }

  async run() {
    try {
      await this.#life.warmUp();
      for (const { command, ticks } of this.#scenario.steps) {
        await this.#perform(command);
        for (let turns = ticks ?? 0; turns > 0; turns--) await tick();
        if (ticks === undefined || this.#life.store.crashed || this.#writeFailed) await this.#rest();
      }
      await this.#drain();
      await checkWakes(this.#life);
      const { host } = this.#life;
      for (const sessionId of tenants) this.#noteCollected(await host.collectDelegates({ sessionId, waitMs: 0 }));
      await checkHistory(this.#world, this.#life, this.#promises);
      await checkNothingLeft(this.#world, this.#life);
    } finally {
      this.#life.store.crash();
      await this.#dispose();
    }
  }

  async #perform(command: Command): Promise<void> {
    const world = this.#world;
    const { host, store, pool, flights } = this.#life;
    const among = <Item>(items: Item[]) => items[("pick" in command ? command.pick : 0) % items.length];
    const withRun = (filter: RunFilter, act: (runId: string) => Promise<unknown>) =>
      this.#start(host.listRuns(filter).then((runs) => runs.length > 0 && act(among(runs)?.runId as string)));
    this.#disturbed ||= ["stop", "cancel", "abort", "redeploy", "advance", "send"].includes(command.type);

    switch (command.type) {
      case "turn": {
        const { maxRequests, awaitDelegates } = command;
        const input = this.#taskFor(command);
        if (maxRequests) this.#promises.budgets.set(input, maxRequests);
        return this.#start(host.generate({ input, awaitDelegates, budget: { maxRequests }, ...this.#callOf(command) }));
      }
      case "spawn": {
        const task = this.#taskFor(command);
        return this.#start(host.spawnDelegate({ task, ...this.#callOf(command) }));
      }
      case "send": {
        const { session, whenBusy } = command;
        // A message that may steer a turn has no program, since that turn is in the middle of its own.
        const text = whenBusy === "steer" ? `s${++this.#ids}` : this.#taskFor(command);
        const message = { session, text, whenBusy };
        this.#promises.sent.push(message);
        return this.#send(message);
      }
      case "resend":
        return this.#send(among(this.#promises.sent));
      case "erase":
        return this.#erase(command.session);
      case "answer":
        return this.#start(host.listQuestions().then((open) => this.#answer(among(open))));
      case "join":
        return this.#start(host.executeTool("helper", { task: "shared" }, { sessionId: command.session }));
      case "collect": {
        const collecting = host.collectDelegates({ sessionId: command.session });
        collecting.catch(() => store.crashed && this.#promises.collectsCutOff++);
        return this.#start(collecting.then((result) => this.#noteCollected(result)));
      }
      case "continue":
        return withRun({ phase: "paused" }, (runId) => host.continueAgent(runId));
      case "stop":
        return withRun({ open: true, kind: "worker" }, (runId) => host.stopAgent(runId));
      case "cancel":
        return withRun({ open: true }, (runId) => host.operator.cancel(runId));
      case "steer":
        return withRun({ open: true }, async (runId) => {
          const text = `Message ${++this.#ids}`;
          if ((await host.operator.steer(runId, text)).delivered) this.#promises.steered.push({ runId, text });
        });
      case "abort":
        return among(this.#aborters)?.abort();
      case "approve":
      case "deny": {
        const decide = (request?: ApprovalRequest) => request && this.#decide(request, command.type === "approve");
        return this.#start(host.listApprovals().then(among).then(decide));
      }
      case "release":
        for (let left = command.count; left > 0; left--) among([...flights])?.finish(command.status);
        // A failure ends a run, and with it the workers below.
        this.#disturbed ||= command.status !== undefined;
        return;
      case "advance":
        return world.clock.advance(command.ms);
      case "raise":
        return pool.raise(++world.capacity);
      case "redeploy":
        world.release = command.release;
        return this.#restart();
      case "fault": {
        let writes = 0;
        store.faultAt = () => {
          if (writes++ !== command.afterWrites) return undefined;
          this.#disturbed = true;
          this.#writeFailed ||= command.fault === "fail";
          return command.fault;
        };
      }
    }
  }

  /** Waits until nothing more happens by itself, after whatever restart or recovery a fault calls for. */
  async #rest() {
    for (;;) {
      const { store, host } = this.#life;
      for (let quiet = 0; quiet < 4; ) {
        const before = store.operations;
        // A timer that was set for a time already past fires by itself, on a real clock.
        this.#world.clock.advance(0);
        await tick();
        quiet = store.operations === before && !store.crashed ? quiet + 1 : store.crashed ? 4 : 0;
      }
      if (store.crashed) await this.#restart();
      else if (this.#writeFailed) {
        this.#writeFailed = false;
        this.#start(host.recover());
      } else break;
    }
    const world = this.#world;
    if (!this.#disturbed) world.finished.push(...world.landing);
    world.landing = [];
    this.#disturbed = false;
    await checkAtRest(world, this.#life);
  }

  async #restart() {
    await this.#dispose();
    this.#life = new Life(this.#world);
    await this.#life.warmUp();
    this.#writeFailed = false;
    this.#start(this.#life.host.recover());
  }

  /** Disposing waits on timers, which only the simulation can fire. */
  async #dispose() {
    let disposed = false;
    const disposing = this.#life.host.dispose().finally(() => {
      disposed = true;
    });
    for (let turns = 1; !disposed; turns++) {
      await tick();
      if (turns % 20 === 0) this.#world.clock.advance(250);
      assert.ok(turns < 5000, "dispose never ends");
    }
    await disposing;
  }

  /** Lets every call finish, approves everything and continues what is paused. Time moves too little for a timeout. */
  async #drain() {
    for (let stuck = 0, rounds = 0; ; rounds++) {
      await this.#rest();
      const { host, flights } = this.#life;
      const open = await host.listRuns({ open: true });
      const [approvals, questions] = [await host.listApprovals(), await host.listQuestions()];
      if (open.length === 0 && this.#calls.size === 0) break;
      const paused = open.filter(({ phase }) => phase === "paused");
      const states = open.map(({ label, phase }) => `${label}: ${phase}`);
      assert.ok(stuck < 4 && rounds < 300, `Deadlock, with ${this.#calls.size} calls and these runs open: ${states}`);

      if (flights.size + approvals.length + questions.length > 0) stuck = 0;
      else if (stuck++ === 0) this.#world.clock.advance(1);
      else if (paused.length > 0) {
        stuck = 0;
        for (const { runId, stopReason } of paused)
          this.#start(stopReason === "budget" ? host.stopAgent(runId) : host.continueAgent(runId));
      }
      for (const flight of [...flights]) flight.finish();
      for (const request of approvals) this.#start(this.#decide(request, true));
      for (const question of questions) this.#start(this.#answer(question));
    }
    this.#life.store.faultAt = () => undefined;
  }

  #start(call: Promise<unknown>) {
    const tracked = call
      .catch((error) => {
        const isExpected =
          error?.name === "AbortError" || (LegateError.is(error) && expectedCodes.includes(error.code));
        if (!isExpected) this.#world.violations.push(`A call failed with ${error?.stack}`);
      })
      .finally(() => this.#calls.delete(tracked));
    this.#calls.add(tracked);
  }

  #noteCollected({ completed }: DelegateCollectResult) {
    this.#promises.collected.push(...completed.map(({ workerId }) => workerId));
  }

  #send(message: Sent | undefined) {
    if (!message) return;
    const { session, text, whenBusy } = message;
    const model = this.#world.keys === "aliases" ? session : undefined;
    const reply = this.#life.host.session(session, { account: session, model }).send(text, { key: text, whenBusy });
    this.#start(reply.result);
    this.#start(
      reply.runId.then((runId) => {
        message.runId ??= runId;
        assert.equal(runId, message.runId, `The key ${text} names two turns`);
      }),
    );
  }

  /** Erases a session with its work in flight, and tries again after each fault, as an application would. */
  async #erase(sessionId: string) {
    await this.#rest();
    const others = async () =>
      (await this.#life.host.listRuns({ limit: 10_000 })).filter((run) => run.sessionId !== sessionId);
    const before = await others();
    for (let erased = false, tries = 0; !erased; tries++) {
      assert.ok(tries < 5, "erase never ends");
      this.#disturbed = true;
      this.#start(this.#life.host.erase({ sessionId }).then(() => (erased = true)));
      await this.#rest();
    }
    const kept = (await others()).map(({ runId }) => runId);
    assert.ok(
      before.every(({ runId }) => kept.includes(runId)),
      "Another session's run was erased",
    );
    assert.deepEqual(await this.#life.host.listRuns({ sessionId }), [], "An erased session has runs");
    this.#world.forget(sessionId);
    this.#promises.sent = this.#promises.sent.filter(({ session }) => session !== sessionId);
  }

  async #answer(question: Question | undefined) {
    if (question) await this.#life.host.answer(question.id, `Answer to ${question.id}`);
  }

  async #decide({ id, input }: ApprovalRequest, approved: boolean) {
    if (approved) this.#world.approved.set(id, input);
    await this.#life.host.resolveApproval(id, { approved });
  }

  #taskFor({ program, session }: { program: Program; session: string }) {
    const task = `t${++this.#ids}`;
    this.#world.programs.set(task, program);
    this.#world.owners.set(task, session);
    return task;
  }

  #callOf({ session }: { session: string }) {
    const aborter = new AbortController();
    this.#aborters.push(aborter);
    return {
      account: session,
      sessionId: session,
      abortSignal: aborter.signal,
      ...(this.#world.keys === "aliases" && { model: session }),
    };
  }
}
