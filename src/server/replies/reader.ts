import type { FilePart } from "../../core/messages.ts";
import { isResumable } from "../../core/run.ts";
import { awaitPage, pageSize } from "../../sessions/feed-reader.ts";
import { decisionsOn } from "../../store/activity.ts";
import { type FeedRow, firstInFeed, readFeed } from "../../store/feed.ts";
import { readFileBody } from "../../store/files.ts";
import { findRun } from "../../store/queries.ts";
import type { Ports } from "../service.ts";
import { decidedEnding } from "./endings.ts";
import type { Call } from "./parts.ts";
import { Reply } from "./reply.ts";

/** Requests that are made together reach the store a moment apart. */
const togetherMs = 50;

/** Folds a session's feed into replies. It reads only the store, so it works on any node and holds up no run. */
export class ReplyReader {
  /** Oldest first. */
  readonly replies = new Map<string, Reply>();
  readonly #ports: Ports;
  readonly #sessionId: string;
  readonly #wants: (turnId: string, seq: number) => boolean;
  readonly #owners = new Map<string, Reply>();
  readonly #stop = new AbortController();
  /** The requests whose decisions have yet to be read, which are not in the feed. */
  readonly #undecided = new Map<Call, Reply>();
  #next: number;

  constructor(ports: Ports, sessionId: string, from: number, wants: (turnId: string, seq: number) => boolean) {
    this.#ports = ports;
    this.#sessionId = sessionId;
    this.#next = from;
    this.#wants = wants;
  }

  /** A reader of one turn that has read all that is stored of it. Undefined if the session has no such turn. */
  static async ofTurn(ports: Ports, sessionId: string, turnId: string): Promise<[ReplyReader, Reply] | undefined> {
    const from = await ports.node.store.read(firstInFeed, turnId);
    if (from === undefined) return undefined;
    const reader = new ReplyReader(ports, sessionId, from, (id) => id === turnId);
    await reader.catchUp(() => !!reader.replies.get(turnId)?.isSettled);
    const reply = reader.replies.get(turnId);
    if (reply && isResumable(reply.outcome?.stopReason)) await reader.#reopenIfRetried(reply);
    return reply && [reader, reply];
  }

  /** Makes the wait that is under way, or the next, throw `reason`. */
  stop(reason?: unknown): void {
    this.#stop.abort(reason);
  }

  /** Reads all that is stored, or stops sooner once `isEnough`. */
  async catchUp(isEnough = (): boolean => false): Promise<void> {
    while ((await this.#fold(await this.#page())) === pageSize && !isEnough());
    await this.#readDecisions();
  }

  /** Waits for news, but no longer than a moment if `briefly`. False if there was none. */
  async readOn(briefly = false): Promise<boolean> {
    const timeoutMs = briefly ? togetherMs : undefined;
    const rows = await awaitPage(this.#ports, this.#sessionId, this.#next, this.#stop.signal, timeoutMs);
    await ((await this.#fold(rows)) === pageSize ? this.catchUp() : this.#readDecisions());
    return rows.length > 0;
  }

  /** Comes back each time that the reply may have changed, until it is over or waits for a person. */
  async *follow(reply: Reply): AsyncGenerator<void, void> {
    for (let waited = false; ; ) {
      yield;
      if (reply.isOver || (waited && reply.waits)) return;
      waited = reply.waits;
      // A worker that streams is news every moment, so the wait for other requests is made only once or twice.
      if ((await this.readOn(waited)) && waited && reply.waits) await this.readOn(true);
    }
  }

  /** A repeated message sets a failed turn going again, a moment before the feed says so. */
  async #reopenIfRetried(reply: Reply): Promise<void> {
    const failure = reply.outcome;
    const run = await this.#ports.node.store.read(findRun, reply.id);
    await this.catchUp();
    if (run && run.phase !== "done" && reply.outcome === failure) reply.reopen();
  }

  #page(): Promise<FeedRow[]> {
    const { store, host } = this.#ports.node;
    return store.read(readFeed, host, this.#sessionId, this.#next, pageSize);
  }

  async #fold(rows: FeedRow[]): Promise<number> {
    const touched = new Set<Reply>();
    for (const row of rows) {
      const reply = this.#ownerOf(row);
      this.#next = row.seq + 1;
      if (!reply) continue;
      const asked = reply.add(row);
      if (asked) this.#undecided.set(asked, reply);
      touched.add(reply);
    }
    for (const { changed } of touched)
      for (const part of changed) if (part.kind === "file") part.url ??= await dataUrlOf(this.#ports, part.file);
    return rows.length;
  }

  async #readDecisions(): Promise<void> {
    if (this.#undecided.size === 0) return;
    const idOf = (call: Call): string => call.request?.id ?? "";
    const decisions = await this.#ports.node.store.read(decisionsOn, [...this.#undecided.keys()].map(idOf));
    for (const [call, reply] of this.#undecided) {
      call.decision = decisions.get(idOf(call));
      call.ending = decidedEnding(call) ?? call.ending;
      if (call.decision || call.ending) this.#undecided.delete(call);
      if (call.decision) reply.show(call);
    }
  }

  #ownerOf(row: FeedRow): Reply | undefined {
    const { runId, parentRunId, place, kind, seq, entry } = row;
    if (place === 0 && kind === "turn" && !parentRunId && this.#wants(runId, seq))
      this.replies.set(runId, new Reply(this.#ports, runId));
    const known = this.#owners.get(runId);
    const isNewLeg = entry?.type === "leg" && !entry.resumed && kind === "worker" && !known?.employs(runId);
    const owner =
      (isNewLeg ? [...this.replies.values()].findLast((reply) => reply.names(row)) : undefined) ??
      known ??
      (parentRunId ? this.#owners.get(parentRunId) : this.replies.get(runId));
    if (owner) this.#owners.set(runId, owner);
    return owner;
  }
}

export async function dataUrlOf({ node }: Ports, { id, mediaType }: FilePart): Promise<string> {
  return `data:${mediaType};base64,${(await node.store.read(readFileBody, id)) ?? ""}`;
}
