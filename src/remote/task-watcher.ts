import { setTimeout as sleep } from "node:timers/promises";
import type { StreamResponse, Task } from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { longestTimerMs } from "../core/clock.ts";
import type { ModelRequest } from "../core/model.ts";
import type { Gateway } from "./gateway.ts";
import type { Sdk } from "./sdk.ts";
import { artifactsOf, statusOf, wordsIn } from "./words.ts";

export interface RemoteAgent {
  sdk: Sdk;
  gateway: Gateway;
  client: Client;
  streams: boolean;
}

const defaultStallMs = 900_000;
const firstPollMs = 50;
const longestPollMs = 5000;

/** Follows a remote task for one model call: passes its progress to listeners, and gives up if it shows none. */
export class TaskWatcher {
  readonly signal: AbortSignal;
  readonly #agent: RemoteAgent;
  readonly #onDelta: ModelRequest["onDelta"];
  readonly #stall: NodeJS.Timeout;
  readonly #controller = new AbortController();
  #text = "";
  /** Whether that text, which listeners have, is the task's. It is not once the agent has rewritten an artifact. */
  #isInStep = true;
  #status = "";
  #seen = "";

  constructor(agent: RemoteAgent, { signal, onDelta, stallTimeoutMs = defaultStallMs }: ModelRequest) {
    this.#agent = agent;
    this.#onDelta = onDelta;
    this.signal = AbortSignal.any([signal, this.#controller.signal]);
    const giveUp = (): void =>
      this.#controller.abort(agent.gateway.fault("stalled", `showed no progress for ${stallTimeoutMs} ms.`));
    this.#stall = setTimeout(giveUp, Math.min(stallTimeoutMs, longestTimerMs));
  }

  close(): void {
    clearTimeout(this.#stall);
    this.#controller.abort();
  }

  isAtWork({ status }: Pick<Task, "status">): boolean {
    return (status?.state ?? 0) <= this.#agent.sdk.TaskState.TASK_STATE_WORKING;
  }

  /** The task once it has ended or asks something. A stream only says when to look, so one that breaks loses nothing. */
  async untilSettled(id: string): Promise<Task> {
    const { client, streams } = this.#agent;
    const { signal } = this;
    for (let round = 0; ; round++) {
      const task = await client.getTask({ tenant: "", id }, { signal });
      if (!this.isAtWork(task)) return task;
      this.#show(task);
      if (round > 0 || !streams) await sleep(Math.min(firstPollMs * 1.5 ** round, longestPollMs), 0, { signal });
      if (streams) await this.listen(client.resubscribeTask({ tenant: "", id }, { signal }), task).catch(() => {});
    }
  }

  async listen(events: AsyncIterable<StreamResponse>, known: Task): Promise<void> {
    let task = known;
    for await (const { payload } of events) {
      if (payload?.$case === "task") {
        // The first event after an answer may still show the question.
        if (this.isAtWork(known) && !this.isAtWork(payload.value)) return;
        task = payload.value;
      } else if (payload?.$case === "statusUpdate") {
        if (!this.isAtWork(payload.value)) return;
        task.status = payload.value.status;
      } else if (payload?.$case === "artifactUpdate" && payload.value.artifact) {
        const { artifact, append } = payload.value;
        const earlier = task.artifacts.find(({ artifactId }) => artifactId === artifact.artifactId);
        if (!earlier) task.artifacts.push(artifact);
        else if (append) earlier.parts.push(...artifact.parts);
        else earlier.parts = artifact.parts;
        // An answer may come a word at a time, so what only lengthens it is passed on without reading it all again.
        if (append && earlier && earlier === task.artifacts.at(-1) && this.#isInStep) {
          this.#extend(wordsIn(artifact.parts));
          continue;
        }
      }
      this.#show(task);
    }
  }

  /** Gives listeners what they lack of a text, if it goes on from what they have. */
  write(text: string): void {
    this.#isInStep = text.startsWith(this.#text);
    if (this.#isInStep) this.#extend(text.slice(this.#text.length));
  }

  #extend(more: string): void {
    if (!more) return;
    this.#text += more;
    this.#stall.refresh();
    this.#onDelta?.("text", more);
  }

  #show(task: Task): void {
    const [text, status] = [artifactsOf(task), statusOf(task)];
    const seen = `${text.length} ${task.status?.timestamp} ${status}`;
    if (seen !== this.#seen) this.#stall.refresh();
    this.#seen = seen;
    if (status && status !== this.#status && this.isAtWork(task)) this.#onDelta?.("reasoning", `${status}\n`);
    this.#status = status;
    this.write(text);
  }
}
