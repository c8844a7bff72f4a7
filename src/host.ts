import { invalid, is, isKey } from "./core/checks.ts";
import { systemClock } from "./core/clock.ts";
import type { PoolStats } from "./core/dispatcher.ts";
import type { Refusal } from "./core/errors.ts";
import type { ApprovalDecision, ApprovalRequest, EventListener, Question } from "./core/events.ts";
import type { ArtifactRef } from "./core/run.ts";
import type { Infer, Schema } from "./core/schema.ts";
import type { AgentDefinition, AgentInput, AnyTool, ToolSet, Tools } from "./core/tool.ts";
import { type AgentName, AgentTool, type AgentToolOptions } from "./delegation/agent-tool.ts";
import {
  cancelWorkers,
  type DelegateCollectRequest,
  type DelegateHandle,
  type DelegateSpawnOptions,
  type DelegationToolOptions,
  spawn,
  steer,
} from "./delegation/background.ts";
import { type Batch, type DelegateEachOptions, RunningBatch } from "./delegation/batch.ts";
import { type ChecklistToolResult, checklistOf, checklistTools } from "./delegation/checklist.ts";
import {
  callAsModel,
  type ExternalTurn,
  type ExternalTurnOptions,
  type ListedTool,
  listOffered,
  openExternalTurn,
} from "./delegation/external-turn.ts";
import { type AgentRunResult, agentResult, type IsolatedRunOptions, runIsolated } from "./delegation/isolated.ts";
import { askCaller, askUser } from "./delegation/questions.ts";
import { backgroundTools, collectFor, handleTools, retrieveContext } from "./delegation/tools.ts";
import { type AiSdkTool, toolsFor } from "./delegation/tools-for.ts";
import { streamOf, type TurnStream } from "./event-stream.ts";
import type { McpConnection, McpServerConfig } from "./mcp/config.ts";
import { ModelResolver } from "./models/resolver.ts";
import { Operator } from "./operator.ts";
import { checks, checkTool, type LegateOptions } from "./options.ts";
import { processWidePool } from "./pool/pool.ts";
import type { RemoteAgentConfig } from "./remote/config.ts";
import type { Caller } from "./runs/base/caller.ts";
import { ModelRoutes } from "./runs/bindings/model-routes.ts";
import { HostContext } from "./runs/bindings/stored-context.ts";
import { findVisible } from "./runs/control/access.ts";
import { awaitChild } from "./runs/control/await-child.ts";
import type { DelegateCollectResult } from "./runs/control/collect.ts";
import { beginLeg, type LegRequest, stopRun } from "./runs/control/legs.ts";
import { dispose } from "./runs/dispose.ts";
import { serveFleet } from "./runs/fleet/serve.ts";
import type { Recovered } from "./runs/recovery/recover.ts";
import { Runtime } from "./runs/runtime.ts";
import { type CallOptions, hostCaller, joinAccount, needsAccount } from "./runs/start/host-caller.ts";
import { decide } from "./runs/tools/approvals.ts";
import { type BankOptions, bank, readSlice } from "./runs/tools/artifacts.ts";
import type { Answerer } from "./runs/tools/ports.ts";
import { type GenerateResult, runTurn } from "./runs/turns/generate.ts";
import { enlargeBudget, type ResumeOptions, resumeTurn } from "./runs/turns/resume.ts";
import type { GenerateOptions } from "./runs/turns/turn-plan.ts";
import { wakeAll } from "./runs/turns/wake.ts";
import { type ErasureRequest, erase } from "./sessions/erase.ts";
import { Session, type SessionOptions } from "./sessions/session.ts";
import { type AccountBudget, type AccountInfo, readAccount, setAccountBudget } from "./store/accounts.ts";
import { openApprovals, openQuestions } from "./store/approvals.ts";
import { listRuns, type RunDetail, type RunFilter, type RunInfo } from "./store/queries.ts";
import { namelessMark } from "./store/retention.ts";
import { sqlite } from "./store/sqlite/store.ts";
import { Telemetry } from "./telemetry/telemetry.ts";

const dayMs = 86_400_000;

function ofAccount<Request extends { account?: string }>(
  requests: Request[],
  { account }: { account?: string },
): Request[] {
  return account === undefined ? requests : requests.filter((request) => request.account === account);
}

/** For the package's own parts that stand beside the host. */
export let runtimeOf: (host: Legate) => Runtime;

/**
 * Holds tools and agents, and runs them: under one pool, into one store. Constructing it does no I/O.
 *
 * @example
 * await using host = new Legate({ name: "app", model: "anthropic/claude-sonnet-5-5" });
 * host.registerDelegationTools();
 * console.log((await host.generate("Compare three databases, with a worker for each.")).content);
 */
export class Legate {
  /** Reads and steers every run in the store, other hosts' included. */
  readonly operator: Operator;
  readonly #runtime: Runtime;
  #delegation: DelegationToolOptions = {};
  #disposing: Promise<void> | undefined;

  static {
    runtimeOf = (host) => host.#runtime;
  }

  constructor(options: LegateOptions = {}) {
    checks.host(options, "Legate options");
    const { name, store = ".legate/legate.db", clock = systemClock } = options;
    if (name?.startsWith(namelessMark))
      throw invalid(`A host's name cannot begin with "${namelessMark}", which marks hosts that have none.`);
    this.#runtime = new Runtime({
      name,
      clock,
      store: typeof store === "string" ? sqlite(store) : store,
      pool: options.pool ?? processWidePool(),
      routes: new ModelRoutes(
        new ModelResolver({ providers: options.providers, aliases: options.models }),
        options,
        clock,
      ),
      resolvers: { resolveModel: options.resolveModel, resolveContext: options.resolveContext },
      hooks: options.hooks ?? {},
      approvals: options.approvals,
      processWarnings: options.processWarnings ?? true,
      telemetry: new Telemetry(options.telemetry),
      retentionMs: options.retentionMs ?? 30 * dayMs,
    });
    this.operator = new Operator(this.#runtime);
    this.#runtime.binder.catalog.add({ retrieve_context: retrieveContext, ask_caller: askCaller });
    this.#raisePool(options);
  }

  // Tools

  /**
   * Offers a tool to this host's turns, and to the workers that inherit their tools.
   *
   * @example
   * host.registerTool("weather", { description: "Today's weather.", inputSchema: z.object({ city: z.string() }), execute });
   */
  registerTool<S extends Schema>(name: string, tool: AnyTool<S>): void {
    this.registerTools({ [name]: tool });
  }

  /** Registers them all, or none. */
  registerTools<Schemas extends Record<string, Schema>>(tools: Tools<Schemas>): void {
    is.object(tools, "The tools");
    for (const [name, tool] of Object.entries(tools)) {
      is.toolName(name, "A tool's name");
      checkTool(tool, name);
    }
    this.#runtime.binder.catalog.add(tools as ToolSet);
  }

  /**
   * Makes an agent an ordinary tool.
   *
   * @example
   * host.registerAgentTool({ id: "researcher", description: "Looks things up.", instructions: "Cite your sources." });
   */
  registerAgentTool<Input extends Schema = Schema, Data extends Schema = Schema>(
    definition: AgentDefinition<Data, Input>,
    options: AgentToolOptions = {},
  ): { name: AgentName<Infer<Data>> } {
    checks.agent(definition, "agent");
    checks.agentTool(options, "registerAgentTool options");
    const { catalog, routes } = this.#runtime.binder;
    const tool = new AgentTool(this.#runtime, definition, options);
    is.toolName(tool.name, "An agent's tool name (its id, unless the `name` option gives another)");
    routes.introduce(`agent:${definition.id}`, definition);
    catalog.provide(handleTools(this.#runtime));
    catalog.add({ [tool.name]: tool });
    catalog.agents.set(definition.id, definition);
    this.#raisePool(options);
    return { name: tool.name };
  }

  /**
   * Makes an A2A agent a tool, under the same rules as a local one. It reads the agent's card now.
   *
   * @example
   * await host.registerRemoteAgent({ id: "legal", url: "https://legal.example.com", headers: { authorization } });
   */
  async registerRemoteAgent(config: RemoteAgentConfig, options: AgentToolOptions = {}): Promise<{ name: string }> {
    const { defineRemoteAgent } = await import("./remote/define.ts");
    return this.registerAgentTool(await defineRemoteAgent(config), options);
  }

  /** Adds `delegate_task`, `delegate_each`, `collect_results`, `message_worker` and `cancel_worker`. A later call updates the options. */
  registerDelegationTools(options: DelegationToolOptions = {}): void {
    checks.delegationTools(options, "registerDelegationTools options");
    this.#delegation = { ...this.#delegation, ...options };
    this.#runtime.binder.catalog.provide({
      ...backgroundTools(this.#runtime, this.#delegation),
      ...handleTools(this.#runtime),
    });
    this.#raisePool(options);
  }

  /** Adds `tasks_create`, `tasks_update` and `tasks_list`. */
  registerTaskTools(): void {
    this.#runtime.binder.catalog.provide(checklistTools);
  }

  /** Adds `ask_user`. Its questions wait in `listQuestions` for `answer`, or go to the callback if one is given. */
  registerQuestionTools(options: { answer?: Answerer } = {}): void {
    checks.questionTools(options, "registerQuestionTools options");
    this.#runtime.questions.answerer = options.answer ?? "queue";
    this.#runtime.binder.catalog.provide({ ask_user: askUser(this.#runtime) });
  }

  /** Registers an MCP server's tools as `mcp__<name>__<tool>`. One connection serves every run, until `dispose`. */
  async connectMcp(name: string, config: McpServerConfig): Promise<McpConnection> {
    const { connectMcp } = await import("./mcp/client/connect.ts");
    return this.#runtime.node.serve(connectMcp(this.#runtime.node, this.#runtime.binder.catalog, name, config));
  }

  /** Replaces the values that every tool of later calls finds in its context. */
  setToolContext(values: Record<string, unknown>): void {
    is.object(values, "The tool context");
    this.#runtime.binder.hostContext = new HostContext(values);
  }

  getToolContext(): Record<string, unknown> {
    return { ...this.#runtime.binder.hostContext.given };
  }

  /** The tools that a turn is offered, as its model sees them. */
  listTools(): Promise<ListedTool[]> {
    return this.#call({}, (caller) => listOffered(this.#runtime, caller));
  }

  /** Takes the path of a model's call, and gives the tool's own value or a `Refusal`. `context` may name the `sessionId` and `account`. */
  executeTool<Value = unknown>(
    name: string,
    input?: unknown,
    context?: Record<string, unknown>,
  ): Promise<Value | Refusal> {
    const account = isKey(context?.account) ? (context?.account as string) : undefined;
    return this.#call(
      { account, context, subject: [name, input] },
      (caller) => callAsModel(this.#runtime, { ...caller, isHostCode: true }, name, input) as Promise<Value>,
    );
  }

  /** Lends the host's tools to one turn of another loop. */
  externalTurn(options: ExternalTurnOptions = {}): ExternalTurn {
    checks.externalTurn(options, "externalTurn options");
    return openExternalTurn(this.#runtime, options);
  }

  /** The delegation tools and agents, as the Vercel AI SDK's loop takes them. Each call of this is one turn. */
  toolsFor(options: ExternalTurnOptions = {}): Record<string, AiSdkTool> {
    checks.externalTurn(options, "toolsFor options");
    return toolsFor(this.#runtime, options);
  }

  // Turns

  /**
   * Runs one turn to its end, with all that it delegates.
   *
   * @example
   * const { status, content } = await host.generate({ input: "Plan a trip.", budget: { maxCostUsd: 1 } });
   */
  generate<Output extends Schema = Schema>(
    options: GenerateOptions<Output> | string,
  ): Promise<GenerateResult<Infer<Output>>> {
    return this.#turn(options) as Promise<GenerateResult<Infer<Output>>>;
  }

  /**
   * Like `generate`, with the events of the turn and its workers as they happen.
   *
   * @example
   * for await (const event of host.stream("Plan a trip.")) console.log(event.type);
   */
  stream<Output extends Schema = Schema>(options: GenerateOptions<Output> | string): TurnStream<Infer<Output>> {
    return streamOf((listener) => this.#turn(options, listener)) as TurnStream<Infer<Output>>;
  }

  /**
   * A conversation that any process can carry on, by its id.
   *
   * @example
   * const { content } = await host.session("chat-42", { account: "acme" }).send("Hello").result;
   */
  session(id: string, options: SessionOptions = {}): Session {
    return new Session(this.#runtime, id, options);
  }

  /** Sets a hard ceiling over all of an account's runs together, also those under way. Undefined removes it. */
  async setAccountBudget(account: string, budget: AccountBudget | undefined): Promise<void> {
    is.key(account, "The account");
    if (budget !== undefined) checks.accountBudget(budget, "The account's budget");
    const { store, host } = this.#runtime.node;
    await store.write(setAccountBudget, host, account, budget);
  }

  /** An account's ceiling, and what it has spent in that ceiling's period. */
  async getAccount(account: string): Promise<AccountInfo> {
    is.key(account, "The account");
    const { store, host, clock } = this.#runtime.node;
    return store.read(readAccount, host, account, clock.now());
  }

  /** Cancels and deletes all that an account or a session has, and leaves none of its text in the store. */
  async erase(request: ErasureRequest): Promise<void> {
    checks.owner(request, "What to erase");
    await this.#runtime.node.serve(erase(this.#runtime, request));
  }

  /** Hears every run that this host starts or executes, until the function that it returns is called. */
  onEvent(listener: EventListener): () => void {
    is.callable(listener, "The listener");
    return this.#runtime.node.listeners.add(listener);
  }

  // Isolated runs and legs

  /** Runs an agent on one input, with no model above it. */
  async runIsolatedAgent<Data extends Schema = Schema, Input extends Schema = Schema>(
    definition: AgentDefinition<Data, Input>,
    input: AgentInput<NoInfer<Input>>,
    options: IsolatedRunOptions = {},
  ): Promise<AgentRunResult<Infer<Data>>> {
    checks.agent(definition, "agent");
    checks.isolated(options, "runIsolatedAgent options");
    return this.#runtime.node.serve(runIsolated(this.#runtime, definition, input, options)) as Promise<
      AgentRunResult<Infer<Data>>
    >;
  }

  /** Runs a paused agent's next leg, or waits for the one under way. */
  async continueAgent(handle: string, guidance?: string, options: ResumeOptions = {}): Promise<AgentRunResult> {
    if (guidance !== undefined) is.text(guidance, "The guidance");
    checks.continuation(options, "continueAgent options");
    return this.#nextLeg(handle, { guidance }, options);
  }

  /** Gives a finished worker another message, with its whole conversation, and waits for its next result. */
  async followUp(runId: string, message: string, options: ResumeOptions = {}): Promise<AgentRunResult> {
    is.task(message, "The message");
    checks.continuation(options, "followUp options");
    return this.#nextLeg(runId, { guidance: message, followsUp: true }, options);
  }

  /** Ends an agent's run with what it has. */
  stopAgent(handle: string): Promise<AgentRunResult> {
    return this.#call({}, async (caller) => {
      await findVisible(caller, handle, "handle");
      return agentResult(this.#runtime, handle, () => stopRun(this.#runtime, caller, handle));
    });
  }

  // Background workers

  /** Starts a background worker, whose outcome waits for `collectDelegates`. */
  async spawnDelegate(options: DelegateSpawnOptions): Promise<DelegateHandle> {
    checks.spawn(options, "spawnDelegate options");
    const { account, sessionId, abortSignal, task, toolContext: context } = options;
    return this.#call({ account, sessionId, abortSignal, context, subject: task }, (caller) =>
      spawn(this.#runtime, caller, options, this.#delegation),
    );
  }

  /**
   * Does one task for each item, each in a worker of its own.
   *
   * @example
   * for await (const { index, content } of host.delegateEach({ task: "Translate to French:", items })) save(index, content);
   */
  delegateEach<Data = unknown>(options: DelegateEachOptions<Data>): Batch<Data> {
    checks.each(options, "delegateEach options");
    return new RunningBatch(this.#runtime, options, this.#delegation) as Batch<Data>;
  }

  /** Claims outcomes in the order that they finished, each exactly once. */
  async collectDelegates(request: DelegateCollectRequest = {}): Promise<DelegateCollectResult> {
    checks.collect(request, "collectDelegates options");
    return this.#call({ ...request, subject: "collect" }, (caller) => collectFor(this.#runtime, caller, request));
  }

  /** Cancels one worker, or all of this instance's, and gives how many. Their outcomes can still be collected. */
  async cancelDelegates(workerId?: string): Promise<number> {
    if (workerId !== undefined) is.key(workerId, "The worker's id");
    return this.#call({}, (caller) => cancelWorkers(this.#runtime, caller, workerId));
  }

  /** Gives a worker a message before its next model call. Not delivered if it has ended. */
  async steerDelegate(workerId: string, message: string): Promise<{ delivered: boolean }> {
    is.task(message, "The message");
    return this.#call({}, (caller) => steer(caller, workerId, message));
  }

  getChecklist(sessionId?: string): Promise<ChecklistToolResult> {
    return this.#call({ sessionId }, checklistOf);
  }

  /** The pool's, or the whole fleet's as last seen. */
  poolStats(): PoolStats {
    return this.#runtime.node.dispatcher.stats();
  }

  // The store

  /** Stores text that the session's models can read with `retrieve_context`. */
  async bankArtifact(text: string, options: BankOptions): Promise<ArtifactRef> {
    checks.bank(options, "bankArtifact options");
    return this.#call(options, (caller) => bank(caller, text, options));
  }

  readArtifact(artifactId: string): Promise<string> {
    return this.#call({}, async (caller) => (await readSlice(caller, artifactId)).text);
  }

  /** A run of this host's name, with its outcome if it has one. */
  async getRun(runId: string): Promise<RunDetail | undefined> {
    const run = await this.operator.getRun(runId);
    return run?.host === this.#runtime.node.host ? run : undefined;
  }

  /** All that was said in a run and in those below it, as JSON with no secret in it. `replayModel` plays it back. */
  exportTree(runId: string): ReturnType<Operator["exportTree"]> {
    return this.#call({}, async (caller) => this.operator.exportTree((await findVisible(caller, runId, "run")).runId));
  }

  /** Newest first. */
  async listRuns(filter: RunFilter = {}): Promise<RunInfo[]> {
    checks.runFilter(filter, "The filter of listRuns");
    return this.#runtime.node.store.read(listRuns, this.#runtime.node.host, filter);
  }

  /** The open requests, of one session if it is given. */
  async listApprovals(filter: { account?: string; sessionId?: string } = {}): Promise<ApprovalRequest[]> {
    checks.owner(filter, "The filter of listApprovals");
    const { store, host } = this.#runtime.node;
    return ofAccount(await store.read(openApprovals, host, filter.sessionId), filter);
  }

  /** Decides an open request. The first decision stands. */
  async resolveApproval(id: string, decision: ApprovalDecision): Promise<void> {
    checks.decision(decision, "The decision");
    await decide(this.#runtime.node, this.#runtime.node.host, id, decision);
  }

  /** The questions that wait for a person, of one session or account if that is given. */
  async listQuestions(filter: { account?: string; sessionId?: string } = {}): Promise<Question[]> {
    checks.owner(filter, "The filter of listQuestions");
    const { store, host } = this.#runtime.node;
    return ofAccount(await store.read(openQuestions, host, filter.sessionId), filter);
  }

  /** Gives a question its answer. The first one stands. */
  async answer(id: string, text: string): Promise<void> {
    is.task(text, "The answer");
    await decide(this.#runtime.node, this.#runtime.node.host, id, { approved: true, reason: text }, true);
  }

  // Processes

  /** Takes over this name's unfinished runs whose process is gone. Register the tools and agents first. */
  recover(): Promise<Recovered> {
    return this.#runtime.node.serve(this.#runtime.recover());
  }

  /** Gives a turn's result, carrying it on first if a crash, a spent budget or a failing provider cut it short. */
  async resume(runId: string, options: ResumeOptions = {}): Promise<GenerateResult> {
    checks.continuation(options, "resume options");
    return this.#call(options, (caller) => resumeTurn(this.#runtime, caller, runId, options.budget));
  }

  /** Makes this node execute its fleet's workers, until it is disposed. SIGTERM disposes it, unless `drainOnSigterm` is false. */
  async work(options: { drainOnSigterm?: boolean } = {}): Promise<void> {
    checks.work(options, "work options");
    const drain = options.drainOnSigterm === false ? undefined : (graceMs: number) => this.dispose({ graceMs });
    await serveFleet(this.#runtime.node, drain);
    await wakeAll(this.#runtime);
  }

  /** Stops admitting, gives steps in flight `graceMs` (default 0) to finish, aborts the rest, and frees everything. */
  async dispose(options: { graceMs?: number } = {}): Promise<void> {
    checks.dispose(options, "dispose options");
    this.#disposing ??= dispose(this.#runtime, options.graceMs ?? 0);
    await this.#disposing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  async #call<Result>(options: CallOptions, work: (caller: Caller) => Promise<Result>): Promise<Result> {
    const caller = hostCaller(this.#runtime, options);
    const isChecked = options.account !== undefined && needsAccount(caller);
    return this.#runtime.node.serve(isChecked ? joinAccount(caller).then(() => work(caller)) : work(caller));
  }

  async #turn(given: GenerateOptions | string, listener?: EventListener): Promise<GenerateResult> {
    const options = typeof given === "string" ? { input: given } : given;
    checks.generate(options, "generate options");
    return this.#runtime.node.serve(runTurn(this.#runtime, options, { listener }));
  }

  #nextLeg(handle: string, asked: LegRequest, options: ResumeOptions): Promise<AgentRunResult> {
    return this.#call({ ...options, subject: handle }, async (caller) => {
      const info = await findVisible(caller, handle, "handle");
      if (options.budget) await enlargeBudget(this.#runtime.node, info, options.budget);
      await beginLeg(this.#runtime, caller, info, asked);
      return agentResult(this.#runtime, handle, () => awaitChild(this.#runtime, caller, handle));
    });
  }

  #raisePool({ maxConcurrent }: { maxConcurrent?: number }): void {
    if (maxConcurrent !== undefined) this.#runtime.node.dispatcher.raise(maxConcurrent);
  }
}
