import { DelegationPool, Legate, type ToolContext } from "legate";
import { type Reply, type ScriptedRequest, scriptedModel } from "legate/testing";
import { z } from "zod";
import { userMessage } from "../../src/core/messages.ts";
import { prompts } from "../../src/core/wording.ts";
import { runtimeOf } from "../../src/host.ts";
import { FaultyStore } from "../crash/faulty-store.ts";
import { manualClock } from "../support/manual-clock.ts";
import type { Program, Release, Scenario } from "./commands.ts";

export const helpersPerTurn = 3;
export const tenants = ["a", "b"];
const warmUpTask = "Warm up";

/** A model call or a tool call that stays in flight until the simulation lets it finish. */
export interface Flight {
  /** A model call's task and step, or a tool call's key. */
  name: string;
  /** Who needs a slot for it, if anyone. */
  worker: unknown;
  finish(status?: number): void;
}

export interface Execution {
  tool: string;
  key: string;
  runId: string;
  input: unknown;
  token: unknown;
  /** Whether its release, or an earlier one, wanted it approved. */
  guarded: boolean;
  /** What had been approved for it by then. */
  approved: unknown;
}

/** What a model is working on, and how far it is. In a conversation that is its latest message or wake. */
function placeOf({ messages }: ScriptedRequest) {
  const taskIn = (text: string) => (text === prompts.woken ? "wake" : /^([ts][\d.]+|shared)$/.exec(text)?.[0]);
  const start = messages.findLastIndex(({ role, text }) => role === "user" && taskIn(text));
  const step = messages.slice(start).filter(({ role }) => role === "assistant").length;
  return { task: taskIn(messages[start]?.text ?? "") as string, step };
}

/** All that lies outside a process and outlives it: the clock, the store's file, and the record of what was done. */
export class World {
  readonly clock = manualClock();
  readonly programs = new Map<string, Program>([["shared", [[{ tool: "read" }], [{ tool: "write" }]]]]);
  /** The task of each model request. */
  readonly requests: string[] = [];
  executions: Execution[] = [];
  /** The tenant of each task that host code gave. */
  readonly owners = new Map<string, string>();
  /** The calls that were put to an approver, and the input that the approver saw for each that it approved. */
  readonly asked = new Set<string>();
  readonly approved = new Map<string, unknown>();
  release: Release = { dryRun: true, needApproval: ["deploy"], stricter: [] };
  readonly keys: Scenario["keys"];
  /** The calls that have finished with time to be stored, by name and once for each time. */
  finished: string[] = [];
  /** Those that have only just finished, which a crash or an abort may yet cut off. */
  landing: string[] = [];
  readonly endings: string[] = [];
  readonly violations: string[] = [];
  readonly path: string;
  capacity: number;

  constructor(path: string, { capacity, keys }: Scenario) {
    this.path = path;
    this.keys = keys;
    this.capacity = capacity;
  }

  /** Drops the record of what an erased session has done. An agent that host code calls may have had the host's model. */
  forget(tenant: string) {
    const erased = new Set(
      this.executions.filter(({ token }) => token === `secret of ${tenant}`).map(({ key }) => key),
    );
    this.executions = this.executions.filter(({ key }) => !erased.has(key));
    this.finished = this.finished.filter(
      (name) => !erased.has(name) && !new RegExp(` for (${tenant}|host)$`).test(name),
    );
  }

  replyTo(tenant: string, request: ScriptedRequest): Reply {
    const { messages } = request;
    const { task, step } = placeOf(request);
    const handles = messages.flatMap(({ text }) => /"handle":"(\w+)"/.exec(text)?.[1] ?? []);
    const toolCalls = this.programs.get(task)?.[step]?.map((action, index) => {
      if (action.tool === "continue_agent") return { name: action.tool, input: { handle: handles.at(-1) ?? "none" } };
      if (action.tool.startsWith("ask_")) return { name: action.tool, input: { question: "Which?" } };
      if (!["helper", "stepper", "delegate_task"].includes(action.tool)) return { name: action.tool, input: {} };
      const program = "program" in action ? action.program : undefined;
      const child = program ? `${task}.${step}${index}` : "shared";
      if (program) this.programs.set(child, program);
      return { name: action.tool, input: { task: child } };
    });
    return { text: `${task} ${step} for ${tenant}`, ...(toolCalls && { toolCalls }) };
  }
}

/** One life of the application. */
export class Life {
  readonly flights = new Set<Flight>();
  readonly store: FaultyStore;
  readonly pool: DelegationPool;
  /** One model id behind three keys: each tenant's, and the host's own. */
  readonly models = Object.fromEntries(
    [...tenants, "host"].map((tenant) => [
      tenant,
      scriptedModel((request) => this.#answer(tenant, request), { record: false }),
    ]),
  );
  readonly host: Legate;
  /** How many of the runtime's own waits are listening to the store. */
  watchers = 0;
  readonly #world: World;

  constructor(world: World) {
    const { clock, capacity, release } = world;
    this.#world = world;
    this.store = new FaultyStore(world.path);
    this.pool = new DelegationPool({ capacity, clock });
    const { store, pool, models } = this;
    const host = new Legate({
      ...{ name: "app", store, pool, clock, approvals: "queue", retry: { baseDelayMs: 0 } },
      model: models.host,
      ...(world.keys === "aliases" ? { models } : { resolveModel: async ({ sessionId }) => models[sessionId] }),
      resolveContext: async ({ sessionId }) => ({ token: `secret of ${sessionId}` }),
    });
    this.host = host;
    host.setToolContext({ token: "secret of host" });

    const manners = { write: {}, read: { idempotent: true }, deploy: {}, edit: { claims: () => ["file"] } };
    for (const [name, manner] of Object.entries(manners)) {
      const needsApproval = release.needApproval.includes(name);
      const required = release.stricter.includes(name) ? { reason: z.string() } : {};
      host.registerTool(name, {
        description: "A tool.",
        inputSchema: z.object({ dryRun: z.boolean().default(release.dryRun), ...required }),
        needsApproval,
        execute: (input, context) => this.#execute(name, input, needsApproval, context),
        ...manner,
      });
    }
    const agent = (id: string) => ({ id, description: "An agent.", instructions: "Work." });
    host.registerAgentTool(agent("helper"), { maxDelegationsPerTurn: helpersPerTurn });
    host.registerAgentTool(
      { ...agent("stepper"), canAsk: true },
      { leg: { budgetToolCalls: 1, budgetMs: 3000 }, handleTtlMs: 4000 },
    );
    host.registerDelegationTools({ maxDepth: 2 });
    host.registerQuestionTools();
    host.onEvent((event) => {
      if (event.type === "run-end" && event.outcome.status !== "in_progress") world.endings.push(event.runId);
      if (event.type === "approval-request") world.asked.add(event.request.id);
    });
    this.#countWatchers();
  }

  /** Loads what a host loads on first use, after which nothing waits on the machine and a scenario plays the same way. */
  async warmUp() {
    await this.host.listTools();
    const request = { system: undefined, messages: [userMessage(warmUpTask)], tools: [], stallTimeoutMs: 60_000 };
    for (const object of Object.values(this.models)) {
      const { model } = runtimeOf(this.host).binder.routes.routeOf(object);
      await model.call({ ...request, signal: new AbortController().signal });
    }
  }

  async #answer(tenant: string, request: ScriptedRequest): Promise<Reply> {
    const { system, signal, messages } = request;
    if (request.task === warmUpTask) return "Ready.";
    const { task, step } = placeOf(request);
    if (!this.store.crashed) this.#world.requests.push(task);
    const owner = this.#world.owners.get(task.split(".")[0] as string) ?? tenant;
    const strangers = tenants.filter((other) => other !== tenant && tenant !== "host");
    if (
      owner !== tenant ||
      strangers.some((other) => messages.some(({ text }) => new RegExp(`\\d for ${other}\\b`).test(text)))
    )
      this.#world.violations.push(`Another tenant's conversation, ${task}, was sent with the key of ${tenant}`);
    const status = await this.#fly(`${task} ${step} for ${tenant}`, system && request, signal);
    return status ? { error: { status } } : this.#world.replyTo(tenant, request);
  }

  async #execute(tool: string, input: unknown, needsApproval: boolean, context: ToolContext) {
    const { idempotencyKey: key, runId, agentDepth, abortSignal, token } = context;
    const { executions, asked, approved } = this.#world;
    const guarded = needsApproval || asked.has(key);
    if (!this.store.crashed) executions.push({ tool, key, runId, input, token, guarded, approved: approved.get(key) });
    await this.#fly(key, agentDepth > 0 && runId, abortSignal);
    return key;
  }

  #fly(name: string, worker: unknown, signal: AbortSignal) {
    const world = this.#world;
    return new Promise<number | undefined>((resolve, reject) => {
      signal.throwIfAborted();
      const flight: Flight = {
        name,
        worker,
        finish: (status) => {
          this.flights.delete(flight);
          if (!status) world.landing.push(name);
          resolve(status);
        },
      };
      signal.addEventListener("abort", () => this.flights.delete(flight) && reject(signal.reason));
      this.flights.add(flight);
      const executing = new Set([...this.flights].flatMap((other) => other.worker || [])).size;
      if (executing > world.capacity) world.violations.push(`${executing} workers executed on ${world.capacity} slots`);
    });
  }

  #countWatchers() {
    const { waits } = runtimeOf(this.host).node;
    const watch = waits.watch.bind(waits);
    waits.watch = (topic, callback) => {
      let unwatch: (() => void) | undefined = watch(topic, callback);
      this.watchers++;
      return () => {
        if (unwatch) this.watchers--;
        unwatch?.();
        unwatch = undefined;
      };
    };
  }
}
