// A remote agent is a model with no tools but `ask_caller`, so the one loop gives it slots, handles, retries and recovery.
// Each of its replies carries the remote task's id, which the journal then keeps.
import type { SendMessageRequest, Task } from "@a2a-js/sdk";
import { Halt, onAbort } from "../core/abort.ts";
import type { Message, Part, ToolCall } from "../core/messages.ts";
import type { Model, ModelReply, ModelRequest, ModelTraits } from "../core/model.ts";
import { notes } from "../core/wording.ts";
import { type RemoteAgent, TaskWatcher } from "./task-watcher.ts";
import { artifactsOf, statusOf, wordsIn } from "./words.ts";

/** What the remote agent calls a conversation and its task. `taskId` is absent once that task has ended. */
interface RemoteIds {
  wire: "a2a";
  contextId: string;
  taskId?: string;
}

/** How long a run that is ending waits to tell the remote agent so. */
const cancelWaitMs = 3000;

/** The runtime's advice is for a model that it controls. */
const advice = new Set<unknown>(Object.values(notes));

export class RemoteModel implements Model {
  readonly name: string;
  readonly traits: ModelTraits = { cacheWriteFactor: 1, reasoningOutsideCap: false, fileTokens: () => 0 };
  readonly #agent: RemoteAgent;

  constructor(name: string, agent: RemoteAgent) {
    this.name = name;
    this.#agent = agent;
  }

  async call(request: ModelRequest): Promise<ModelReply> {
    const watcher = new TaskWatcher(this.#agent, request);
    try {
      return await this.#step(request, watcher);
    } catch (thrown) {
      throw watcher.signal.aborted ? watcher.signal.reason : this.#agent.gateway.faultOf(thrown);
    } finally {
      watcher.close();
    }
  }

  async abandon(messages: readonly Message[]): Promise<void> {
    await this.#cancel(remoteIdsIn(messages)?.taskId);
  }

  async #step(request: ModelRequest, watcher: TaskWatcher): Promise<ModelReply> {
    const { sdk, client } = this.#agent;
    const { messages, runId } = request;
    const { taskId, contextId } = remoteIdsIn(messages) ?? {};
    const replied = messages.findLastIndex(({ role }) => role === "assistant");
    const unsent = messages.slice(replied + 1).filter((message) => message.role !== "assistant");
    const parts = unsent.flatMap(({ content }) => content.filter((part) => !("text" in part && advice.has(part.text))));
    // The same after a retry or a crash, so that the remote agent can tell a repeat.
    const messageId = `${runId}.${replied + 1}`;
    const toSend = async (to: { taskId?: string }): Promise<SendMessageRequest> =>
      sdk.SendMessageRequest.fromJSON({
        message: { messageId, contextId, ...to, role: "ROLE_USER", parts: await encode(parts, request) },
        configuration: { returnImmediately: !to.taskId },
      });

    if (!taskId) return parts.length > 0 ? this.#begin(await toSend({}), request, watcher) : reply("", { contextId });
    const task = await watcher.untilSettled(taskId);
    if (parts.length === 0 || task.history.some((sent) => sent.messageId === messageId))
      return this.#replyTo(task, watcher);
    if (task.status?.state === sdk.TaskState.TASK_STATE_INPUT_REQUIRED) {
      await watcher.listen(client.sendMessageStream(await toSend({ taskId }), { signal: watcher.signal }), task);
      return this.#replyTo(await watcher.untilSettled(taskId), watcher);
    }
    // A message that came while the task was at work begins the next one.
    const isSteered = task.status?.state === sdk.TaskState.TASK_STATE_COMPLETED && unsent[0]?.role === "user";
    return isSteered ? this.#begin(await toSend({}), request, watcher) : this.#replyTo(task, watcher);
  }

  /** Replies as soon as the task has an id, so that the id is stored before the wait begins. */
  async #begin(message: SendMessageRequest, request: ModelRequest, watcher: TaskWatcher): Promise<ModelReply> {
    // A run that is cancelled now must still learn the id, to cancel the task by.
    const cutOff = new AbortController();
    const unwatch = onAbort(watcher.signal, () =>
      setTimeout(() => cutOff.abort(), request.signal.reason instanceof Halt ? cancelWaitMs : 0).unref(),
    );
    const sent = await this.#agent.client.sendMessage(message, { signal: cutOff.signal }).finally(unwatch);
    const { contextId } = sent;
    if ("messageId" in sent) {
      watcher.write(wordsIn(sent.parts));
      return reply(wordsIn(sent.parts), { contextId });
    }
    if (request.signal.reason instanceof Halt) await this.#cancel(sent.id);
    return { ...reply("", { contextId, taskId: sent.id }), finishReason: "paused" };
  }

  #replyTo(task: Task, watcher: TaskWatcher): ModelReply {
    const { sdk, gateway } = this.#agent;
    const { id: taskId, contextId, status } = task;
    if (status?.state === sdk.TaskState.TASK_STATE_INPUT_REQUIRED) {
      const question = statusOf(task) || "The remote agent needs more input.";
      return reply(
        "",
        { contextId, taskId },
        { id: "question", name: "ask_caller", arguments: JSON.stringify({ question }) },
      );
    }
    if (status?.state !== sdk.TaskState.TASK_STATE_COMPLETED) {
      const state = sdk
        .taskStateToJSON(status?.state ?? 0)
        .replace("TASK_STATE_", "")
        .toLowerCase();
      throw gateway.fault("fatal", `gave its task the state ${state}. ${statusOf(task)}`);
    }
    const lastSaid = task.history.findLast(({ role }) => role === sdk.Role.ROLE_AGENT);
    const text = artifactsOf(task).trim() ? artifactsOf(task) : statusOf(task) || wordsIn(lastSaid?.parts);
    watcher.write(text);
    return reply(text, { contextId });
  }

  /** The task may have ended by now, or its agent be gone. Either way the run ends. */
  async #cancel(id: string | undefined): Promise<void> {
    const signal = AbortSignal.timeout(cancelWaitMs);
    if (id) await this.#agent.client.cancelTask({ tenant: "", id, metadata: undefined }, { signal }).catch(() => {});
  }
}

function remoteIdsIn(messages: readonly Message[]): RemoteIds | undefined {
  const replays = messages.map((message) => (message.role === "assistant" ? (message.replay as RemoteIds) : undefined));
  return replays.findLast((replay) => replay?.wire === "a2a");
}

/** What the remote agent spends is its owner's affair. */
function reply(text: string, ids: Partial<RemoteIds>, ...toolCalls: ToolCall[]): ModelReply {
  return {
    message: { role: "assistant", text, toolCalls, replay: { wire: "a2a", ...ids } },
    finishReason: "stop",
    usage: { input: 0, output: 0, cachedInput: 0 },
    costUsd: 0,
  };
}

function encode(parts: readonly Part[], { readFile }: ModelRequest): Promise<object[]> {
  const encodeOne = async (part: Part): Promise<object> => {
    if (part.type === "text") return { text: part.text };
    const raw = (await readFile?.(part.id)) ?? "";
    return { raw, mediaType: part.mediaType, filename: part.name };
  };
  return Promise.all(parts.map(encodeOne));
}
