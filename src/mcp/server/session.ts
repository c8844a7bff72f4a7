import { onAbort } from "../../core/abort.ts";
import { refusal } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { clip } from "../../core/text.ts";
import { refusals, results } from "../../core/wording.ts";
import { AgentTool } from "../../delegation/agent-tool.ts";
import { beginTurn, callAsModel, callOfTurn, type ListedTool, listOffered } from "../../delegation/external-turn.ts";
import type { DelegationPorts } from "../../delegation/ports.ts";
import { handleToolNames } from "../../delegation/workers.ts";
import { outsideAnyCall } from "../../runs/base/call-frames.ts";
import { type Caller, callIdOf, linkOf } from "../../runs/base/caller.ts";
import { isBuiltIn } from "../../runs/bindings/toolbox.ts";
import { cancelWhole } from "../../runs/control/cancel.ts";
import { hostCaller } from "../../runs/start/host-caller.ts";
import { findLink } from "../../store/callers.ts";
import { unclaim } from "../../store/inboxes.ts";
import { listRuns } from "../../store/queries.ts";
import type { Pacing } from "./pacing.ts";

/** A tool call, which may outlast the request that made it. */
interface Call {
  caller: Caller;
  controller: AbortController;
  result: Promise<unknown>;
}

export interface Answer {
  value: unknown;
  /** Puts back the outcomes that it claimed, for a client that did not take them. */
  retract?(): void;
}

type Input = Record<string, unknown>;

/** Marks the handle of a slow call that is no one agent's, such as `delegate_each`. Only this session knows it. */
const callHandlePrefix = "call-";
const stillRunning = Symbol("still running");

/** Whom a request comes from. */
export interface McpCaller {
  account?: string;
  /** Added to the tool context of the runs that it starts. */
  context?: Record<string, unknown>;
}

/** What one client has on the host: a session of its own, its turns, and the calls that it has yet to come back for. */
export class ClientSession {
  readonly id: string;
  readonly #callOptions: McpCaller & { sessionId: string };
  readonly #ports: DelegationPorts;
  readonly #pacing: Pacing;
  readonly #calls = new Set<Call>();
  /** By handle. Asking the runtime again would start the next leg of an agent that has paused meanwhile. */
  readonly #unanswered = new Map<string, Call>();
  #turn: Caller | undefined;
  #requests = 0;
  #lastAnswerAt = 0;
  #closed = false;

  constructor(ports: DelegationPorts, pacing: Pacing, id = `mcp-${newId()}`, { account, context }: McpCaller = {}) {
    this.id = id;
    this.#callOptions = { sessionId: id, account, context };
    this.#ports = ports;
    this.#pacing = pacing;
  }

  get maxWaitMs(): number {
    return this.#pacing.maxWaitMs;
  }

  async listTools(): Promise<ListedTool[]> {
    const caller = outsideAnyCall(() => hostCaller(this.#ports, this.#callOptions));
    // Here any slow agent gives a handle.
    const tools = [...caller.lineage.tools, ...handleToolNames];
    return (await listOffered(this.#ports, { ...caller, lineage: { ...caller.lineage, tools } })).filter(
      (tool) => tool.builtIn,
    );
  }

  async answer(name: string, input: Input, signal: AbortSignal): Promise<Answer> {
    const { catalog } = this.#ports.binder;
    const { clock } = this.#ports.node;
    const tool = catalog.get(name);
    if (!tool || !isBuiltIn(tool) || tool.offeredAs || this.#closed) {
      const offered = (await this.listTools()).map((listed) => listed.name);
      return { value: refusal("not-found", refusals.unknownTool(clip(name, 100), offered)) };
    }
    signal.throwIfAborted();
    if (this.#requests++ === 0 && clock.now() - this.#lastAnswerAt >= this.#pacing.turnGapMs) this.#turn = undefined;
    const call = this.#takeUnanswered(name, input) ?? this.#begin(name, input);
    const unwatch = onAbort(signal, () => call.controller.abort());
    try {
      if (tool instanceof AgentTool) return { value: await this.#resultOrHandle(call) };
      if (handleToolNames.includes(name)) return { value: await this.#resultOrHandle(call, String(input.handle)) };
      if (name === "collect_results") return { value: await call.result, retract: () => this.#unclaim(call) };
      return { value: await this.#resultOrHandle(call, callHandlePrefix + newId()) };
    } finally {
      unwatch();
      this.#requests--;
      this.#lastAnswerAt = clock.now();
    }
  }

  /** Ends every run that the client started, and waits until they have settled. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#unanswered.clear();
    const { node } = this.#ports;
    for (const { controller } of this.#calls) controller.abort();
    const endRuns = async (): Promise<void> => {
      const filter = { sessionId: this.id, open: true, roots: true, limit: Infinity };
      const open = node.closing ? [] : await node.store.read(listRuns, node.host, filter);
      await Promise.all(open.map(({ runId }) => cancelWhole(this.#ports, runId, "aborted")));
    };
    // Twice, since a call in flight may be admitting one more.
    await Promise.all([endRuns(), Promise.allSettled([...this.#calls].map((call) => call.result))]);
    await endRuns();
  }

  #begin(name: string, input: Input): Call {
    this.#turn ??= outsideAnyCall(() => beginTurn(this.#ports, this.#callOptions));
    const controller = new AbortController();
    const caller = callOfTurn(this.#turn, controller.signal);
    const { maxWaitMs } = this.#pacing;
    const waitsTooLong = name === "collect_results" && !(Number.parseFloat(String(input.waitMs)) <= maxWaitMs);
    const result = this.#ports.node.tasks.track(
      callAsModel(this.#ports, caller, name, waitsTooLong ? { ...input, waitMs: maxWaitMs } : input),
    );
    const call = { caller, controller, result };
    this.#calls.add(call);
    const forget = (): void => void this.#calls.delete(call);
    result.then(forget, forget);
    return call;
  }

  /** The call that a plain `continue_agent` comes back for. Guidance or a stop goes to the agent itself. */
  #takeUnanswered(name: string, { handle, guidance }: Input): Call | undefined {
    if (!handleToolNames.includes(name)) return undefined;
    const call = this.#unanswered.get(handle as string);
    this.#unanswered.delete(handle as string);
    if (!String(handle).startsWith(callHandlePrefix)) return name === "continue_agent" && !guidance ? call : undefined;
    if (name === "stop_agent") call?.controller.abort();
    return call;
  }

  async #resultOrHandle(call: Call, knownHandle?: string): Promise<unknown> {
    const { clock, store } = this.#ports.node;
    let cancelTimer = (): void => {};
    const timeUp = new Promise((resolve) => {
      cancelTimer = clock.after(this.#pacing.maxWaitMs, () => resolve(stillRunning));
    });
    const value = await Promise.race([call.result, timeUp]).finally(cancelTimer);
    if (value !== stillRunning) return value;
    const handle = knownHandle ?? (await store.read(findLink, linkOf(call.caller)))?.runId;
    if (!handle) return this.#resultOrHandle(call);
    this.#unanswered.set(handle, call);
    return { status: "in_progress", handle, content: results.stillRunning };
  }

  #unclaim({ caller }: Call): void {
    const { node } = this.#ports;
    if (!node.closing) node.tasks.own(node.store.write(unclaim, node.host, callIdOf(caller)));
  }
}
