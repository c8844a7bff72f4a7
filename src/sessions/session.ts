import { toModelMessages } from "../content/to-messages.ts";
import type { ModelMessage } from "../content/types.ts";
import { invalid, is } from "../core/checks.ts";
import { defaultSession } from "../core/session.ts";
import type { TurnStream } from "../event-stream.ts";
import { checks } from "../options.ts";
import { outsideAnyCall } from "../runs/base/call-frames.ts";
import type { Caller } from "../runs/base/caller.ts";
import { awaitChild } from "../runs/control/await-child.ts";
import { awaitCancelled } from "../runs/control/cancel.ts";
import { hostCaller, joinAccount, othersSession } from "../runs/start/host-caller.ts";
import type { StartPorts } from "../runs/start/launch.ts";
import { readFile } from "../runs/tools/files.ts";
import { resultOfTurn } from "../runs/turns/generate.ts";
import type { GenerateOptions } from "../runs/turns/turn-plan.ts";
import { wake } from "../runs/turns/wake.ts";
import { abortRuns } from "../store/cancellation.ts";
import { firstInFeed, openFeed } from "../store/feed.ts";
import { findSession } from "../store/sessions.ts";
import { openInSession } from "../store/turn-order.ts";
import { positionOf, readEvents, recoverSession, type SessionEvent } from "./feed-reader.ts";
import { admitMessage, type SendOptions } from "./send.ts";
import { messagesOf, readTurns } from "./transcript.ts";

/** What `host.session` takes: whose session it is, and defaults for each `send`. */
export interface SessionOptions extends Omit<SendOptions, "key"> {
  account?: string;
}

/** What `send` gives: a turn's events and result, as `host.stream` does. */
export interface SessionReply<Data = unknown> extends TurnStream<Data> {
  /** The turn that answers the message. Once this resolves, the message is in the store. */
  runId: Promise<string>;
  [Symbol.asyncIterator](): AsyncIterator<SessionEvent>;
}

/** Each host's latest admission for each session, so that messages keep the order in which they were sent. */
const admissions = new WeakMap<StartPorts, Map<string, Promise<unknown>>>();

/**
 * A session's one conversation. It holds nothing itself, so any process can make one for the same id at any time.
 *
 * @example
 * const chat = host.session("chat-42", { account: "acme" });
 * console.log((await chat.send("Hello").result).content);
 */
export class Session {
  readonly id: string;
  readonly #ports: StartPorts;
  readonly #account: string | undefined;
  readonly #defaults: SendOptions;

  constructor(ports: StartPorts, id: string, options: SessionOptions) {
    is.key(id, "The session's id");
    checks.session(options, "session options");
    if (id === defaultSession)
      throw invalid("The default session is shared, and so has no one conversation. Choose another id.");
    const { account, ...defaults } = options;
    this.id = id;
    this.#ports = ports;
    this.#account = account;
    this.#defaults = defaults;
  }

  /** Adds a message to the conversation. Its turn goes on whether or not anyone reads the reply. */
  send(input: GenerateOptions["input"], options: SendOptions = {}): SessionReply {
    const ports = this.#ports;
    const admitted = this.#admit(input, options);
    const runId = admitted.then((turn) => turn.runId);
    const result = ports.node.serve(
      admitted.then(({ caller, runId }) =>
        resultOfTurn(
          ports,
          caller,
          runId,
          () => awaitChild(ports, caller, runId),
          options.output ?? this.#defaults.output,
        ),
      ),
    );
    // A failure reaches whoever reads the reply, and is nobody's business otherwise.
    for (const outcome of [runId, result]) outcome.catch(() => {});
    return { runId, result, [Symbol.asyncIterator]: () => this.#eventsOfTurn(runId, result) };
  }

  /** The whole conversation in the AI SDK's form, also where the model now has only a summary of it. */
  async messages(): Promise<ModelMessage[]> {
    const { node } = this.#ports;
    await joinAccount(this.#caller());
    const turns = await node.store.read(readTurns, node.host, this.id);
    return toModelMessages(turns.flatMap(messagesOf), (id) => readFile(node, id));
  }

  /** The events of every run in the session: first those after the cursor `after`, or all, and then new ones as they come. */
  async *events(options: { after?: string; abortSignal?: AbortSignal } = {}): AsyncGenerator<SessionEvent, void> {
    checks.events(options, "events options");
    const ports = this.#ports;
    const { store, host, tasks } = ports.node;
    const from = positionOf(options.after);
    await joinAccount(this.#caller());
    const hasFeed = typeof (await store.read(findSession, host, this.id))?.feed === "number";
    if (!hasFeed && !(await store.write(openFeed, host, this.id, this.#account))) throw othersSession(this.id);
    tasks.own(recoverSession(ports, this.id).then(() => wake(ports, this.id)));
    yield* readEvents(ports, this.id, from, options.abortSignal);
  }

  /** Ends all that is at work in the session, its background workers included, and gives how many runs that was. */
  async stop(): Promise<number> {
    const { node } = this.#ports;
    await joinAccount(this.#caller());
    const open = (await node.store.read(openInSession, node.host, this.id)).map(({ runId }) => runId);
    if (open.length === 0) return 0;
    const cancelled = await node.serve(node.store.write(abortRuns, node.host, this.id, open));
    await node.serve(awaitCancelled(this.#ports, cancelled));
    return cancelled.length;
  }

  /** A conversation is no part of the tool call that happens to write to it. */
  #caller({ context, abortSignal }: SendOptions = {}): Caller {
    return outsideAnyCall(() =>
      hostCaller(this.#ports, { account: this.#account, sessionId: this.id, context, abortSignal }),
    );
  }

  async #admit(input: GenerateOptions["input"], given: SendOptions): Promise<{ caller: Caller; runId: string }> {
    const options = {
      ...this.#defaults,
      ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
      input,
    };
    checks.send(options, "send options");
    if (this.#defaults.context && given.context) options.context = { ...this.#defaults.context, ...given.context };
    const caller = this.#caller(options);
    const latest = admissions.get(this.#ports) ?? new Map<string, Promise<unknown>>();
    const admitting = (latest.get(this.id) ?? Promise.resolve()).then(() => admitMessage(this.#ports, caller, options));
    const settled: Promise<unknown> = admitting
      .catch(() => {})
      .then(() => latest.get(this.id) === settled && latest.delete(this.id));
    admissions.set(this.#ports, latest.set(this.id, settled));
    return { caller, runId: await admitting };
  }

  /** Read from the feed, so that they are the same in whichever process the turn runs, and cost nothing unless read. */
  async *#eventsOfTurn(admitted: Promise<string>, result: Promise<unknown>): AsyncGenerator<SessionEvent, void> {
    const runId = await admitted;
    const seq = (await this.#ports.node.store.read(firstInFeed, runId)) ?? 0;
    const failed = new AbortController();
    // A turn that a failing store has stopped has no last event.
    result.catch((error) => error?.code === "provider-error" || failed.abort());
    for await (const event of readEvents(this.#ports, this.id, { seq, read: 0 }, failed.signal)) {
      if (event.treeId === runId) yield event;
      if (event.type !== "run-end" || event.runId !== runId) continue;
      // A turn that failed may have been carried on since.
      if (!event.outcome.error || (await Promise.allSettled([result]))[0].status === "rejected") break;
    }
    await result;
  }
}
