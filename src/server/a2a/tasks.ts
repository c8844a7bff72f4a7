import type * as A2a from "@a2a-js/sdk";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { isKey } from "../../core/checks.ts";
import { fingerprintOf } from "../../core/json.ts";
import type { Sdk } from "../../remote/sdk.ts";
import { cancelWhole } from "../../runs/control/cancel.ts";
import { recoverSession } from "../../sessions/feed-reader.ts";
import { decideApproval } from "../../store/approvals.ts";
import { findRun, type RunInfo, readSpec, type TurnState, turnsOfSessions } from "../../store/queries.ts";
import { forClient, gone, refuse } from "../errors.ts";
import { sessionPrefix } from "../ids.ts";
import type { Client } from "../options.ts";
import { isQuestion } from "../replies/parts.ts";
import { ReplyReader } from "../replies/reader.ts";
import type { Reply } from "../replies/reply.ts";
import { clientId, messageIdOf, sendMessage } from "../send.ts";
import type { Service } from "../service.ts";
import { answerOf, artifactOf, decisionIn, inputOf, stateOf, statusOf, type TaskIds } from "./messages.ts";

interface OpenTask {
  ids: TaskIds;
  reader: ReplyReader;
  reply: Reply;
}

type Events = AsyncGenerator<A2a.StreamResponse, void, undefined>;

/** A task has one answer, so it waits for its workers, and none of them begins another turn. */
const taskSettings = { awaitDelegates: true, wake: false };
const mostListed = 10_000;

/** One request's view of its account's tasks. A task is a turn, and a context is a session. */
export class Tasks implements A2ARequestHandler {
  readonly #sdk: Sdk;
  readonly #service: Service;
  readonly #client: Client;
  readonly #card: A2a.AgentCard;
  readonly #prefix: string;
  #reader: ReplyReader | undefined;

  constructor(sdk: Sdk, service: Service, client: Client, card: A2a.AgentCard) {
    this.#sdk = sdk;
    this.#service = service;
    this.#client = client;
    this.#card = card;
    this.#prefix = sessionPrefix("a2a", client.account);
  }

  getAgentCard = async (): Promise<A2a.AgentCard> => this.#card;
  getAuthenticatedExtendedAgentCard = (): Promise<never> => Promise.reject(new this.#sdk.UnsupportedOperationError());
  createTaskPushNotificationConfig = (): Promise<never> =>
    Promise.reject(new this.#sdk.PushNotificationNotSupportedError());
  getTaskPushNotificationConfig = this.createTaskPushNotificationConfig;
  listTaskPushNotificationConfigs = this.createTaskPushNotificationConfig;
  deleteTaskPushNotificationConfig = this.createTaskPushNotificationConfig;

  sendMessage({ message, configuration }: A2a.SendMessageRequest): Promise<A2a.Task> {
    return this.#guarded(async () => {
      const task = await this.#receive(message);
      if (!configuration?.returnImmediately) for await (const _ of task.reader.follow(task.reply));
      return this.#describe(task, configuration?.historyLength);
    });
  }

  async *sendMessageStream({ message }: A2a.SendMessageRequest): Events {
    yield* this.#stream(await this.#receive(message));
  }

  async *resubscribe({ id }: A2a.SubscribeToTaskRequest): Events {
    const task = await this.#open(id);
    if (task.reply.outcome) throw new this.#sdk.UnsupportedOperationError("The task has ended.");
    yield* this.#stream(task);
  }

  getTask({ id, historyLength }: A2a.GetTaskRequest): Promise<A2a.Task> {
    return this.#guarded(async () => this.#describe(await this.#open(id), historyLength));
  }

  cancelTask({ id }: A2a.CancelTaskRequest): Promise<A2a.Task> {
    return this.#guarded(async () => {
      const { ports } = this.#service;
      const task = await this.#open(id);
      if (!task.reply.outcome) await ports.node.serve(cancelWhole(ports, id, "aborted"));
      await task.reader.catchUp();
      if ((task.reply.outcome?.stopReason ?? "aborted") !== "aborted") throw new this.#sdk.TaskNotCancelableError();
      return this.#describe(task);
    });
  }

  listTasks(asked: A2a.ListTasksRequest): Promise<A2a.ListTasksResponse> {
    return this.#guarded(async () => {
      const { pageSize = 50, pageToken, historyLength } = asked;
      if (!(pageSize >= 1 && pageSize <= 100)) throw refuse(400, "pageSize must be from 1 to 100.");
      const all = await this.#matching(asked);
      const rest = all.filter(({ runId }) => !pageToken || runId < pageToken);
      const tasks: A2a.Task[] = [];
      for (const { runId } of rest.slice(0, pageSize))
        tasks.push(await this.#describe(await this.#open(runId), historyLength));
      const nextPageToken = rest.length > pageSize ? (tasks.at(-1)?.id ?? "") : "";
      return { tasks, nextPageToken, pageSize, totalSize: all.length };
    });
  }

  /** The client has closed its stream. The task goes on. */
  leave(): void {
    this.#reader?.stop(gone);
  }

  forClient(error: unknown): Error {
    if (error instanceof this.#sdk.A2AError) return error;
    const { status, message } = forClient(this.#service, error);
    return status < 500 ? new this.#sdk.RequestMalformedError(message) : new Error(message);
  }

  /** The SDK would send the words of any error to the client. */
  #guarded<Result>(work: () => Promise<Result>): Promise<Result> {
    return work().catch((error) => Promise.reject(this.forClient(error)));
  }

  async #matching({ contextId, status, statusTimestampAfter }: A2a.ListTasksRequest): Promise<TurnState[]> {
    const { store, host } = this.#service.ports.node;
    const first = this.#prefix + (contextId && clientId(contextId, "contextId"));
    // The least id that is greater: than the one context's, or than all with the prefix, which ends in a colon.
    const end = contextId ? `${first}\x01` : `${first.slice(0, -1)};`;
    const since = Date.parse(statusTimestampAfter ?? "") || 0;
    const turns = await store.read(turnsOfSessions, host, this.#client.account, [first, end], since, mostListed);
    if (!status) return turns;
    const matching: TurnState[] = [];
    for (const turn of turns) {
      const state =
        turn.phase === "done"
          ? stateOf(turn.stopReason, false)
          : stateOf(undefined, (await this.#open(turn.runId)).reply.waits);
      if (state === this.#sdk.taskStateToJSON(status)) matching.push(turn);
    }
    return matching;
  }

  #isTask({ host, sessionId, parentRunId, kind }: RunInfo): boolean {
    return (
      host === this.#service.ports.node.host && sessionId.startsWith(this.#prefix) && kind === "turn" && !parentRunId
    );
  }

  async #open(taskId: string): Promise<OpenTask> {
    const { ports } = this.#service;
    const run = isKey(taskId) ? await ports.node.store.read(findRun, taskId) : undefined;
    const found = run && this.#isTask(run) && (await ReplyReader.ofTurn(ports, run.sessionId, taskId));
    if (!found) throw new this.#sdk.TaskNotFoundError();
    if (run.orphaned) await recoverSession(ports, run.sessionId);
    const [reader, reply] = found;
    this.#reader = reader;
    return { ids: { taskId, contextId: run.sessionId.slice(this.#prefix.length) }, reader, reply };
  }

  async #receive(message: A2a.Message | undefined): Promise<OpenTask> {
    if (!message) throw refuse(400, "The request has no message.");
    const id = clientId(message.messageId, "messageId");
    if (message.taskId) return this.#answer(await this.#open(message.taskId), message);
    // A repeat of a first message must find the same context.
    const sessionId = this.#prefix + clientId(message.contextId || fingerprintOf(id), "contextId");
    const sent = await sendMessage(
      this.#service,
      this.#client,
      sessionId,
      { id, input: inputOf(message) },
      taskSettings,
    );
    const task = await this.#open(sent.runId);
    sent.watch(task.reader);
    return task;
  }

  /** The message's id is stored with its decision, so that a repeat does not answer the next request as well. */
  async #answer(task: OpenTask, message: A2a.Message): Promise<OpenTask> {
    const { store, host } = this.#service.ports.node;
    const { reply, reader, ids } = task;
    const { messageId, contextId } = message;
    if (contextId && contextId !== ids.contextId) throw refuse(400, "The task is in another context.");
    if (answersIn(reply).some((answer) => answer.messageId === messageId)) return task;
    const [asked] = reply.asking;
    if (!asked?.request) throw new this.#sdk.UnsupportedOperationError("The task is not waiting for input.");
    const decision = { ...decisionIn(message, asked), messageId };
    await store.write(decideApproval, host, asked.request.id, decision, isQuestion(asked.request));
    await reader.catchUp();
    return task;
  }

  async #describe({ ids, reply }: OpenTask, historyLength = Infinity): Promise<A2a.Task> {
    const spec = await this.#service.ports.node.store.read(readSpec, reply.id);
    const said = [...(spec ? [{ messageId: messageIdOf(spec, reply.id), text: spec.task }] : []), ...answersIn(reply)];
    const answer = answerOf(reply);
    return this.#sdk.Task.fromJSON({
      id: ids.taskId,
      contextId: ids.contextId,
      status: statusOf(reply, ids),
      artifacts: answer ? [artifactOf(answer)] : [],
      history: said
        .slice(Math.max(0, said.length - historyLength))
        .map(({ messageId, text }) => ({ ...ids, messageId, role: "ROLE_USER", parts: [{ text }] })),
    });
  }

  async *#stream(task: OpenTask): Events {
    const { ids, reader, reply } = task;
    const { StreamResponse } = this.#sdk;
    yield { payload: { $case: "task", value: await this.#describe(task) } };
    let sent = answerOf(reply);
    for await (const _ of reader.follow(reply)) {
      const text = answerOf(reply);
      if (text === sent) continue;
      const append = sent !== "" && text.startsWith(sent);
      const artifact = artifactOf(append ? text.slice(sent.length) : text);
      yield StreamResponse.fromJSON({ artifactUpdate: { ...ids, artifact, append, lastChunk: !!reply.outcome } });
      sent = text;
    }
    yield StreamResponse.fromJSON({ statusUpdate: { ...ids, status: statusOf(reply, ids) } });
  }
}

function answersIn({ parts }: Reply): { messageId: string; text: string }[] {
  return [...parts].flatMap((part) => {
    const { messageId, reason = "approve" } = Object(part.kind === "call" && part.decision);
    return messageId ? { messageId, text: reason } : [];
  });
}
