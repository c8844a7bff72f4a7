import { LegateError } from "../../core/errors.ts";
import { wake } from "../../runs/turns/wake.ts";
import { recoverSession } from "../../sessions/feed-reader.ts";
import { firstInFeed } from "../../store/feed.ts";
import { findRun } from "../../store/queries.ts";
import { findSession, type SessionRow } from "../../store/sessions.ts";
import { openInSession } from "../../store/turn-order.ts";
import { readBody } from "../body.ts";
import { failureOf, refuse } from "../errors.ts";
import { chatSessionId } from "../ids.ts";
import type { Client } from "../options.ts";
import { ReplyReader } from "../replies/reader.ts";
import type { Reply } from "../replies/reply.ts";
import { clientId, sendMessage } from "../send.ts";
import type { Service } from "../service.ts";
import { type HistoryQuery, readHistory } from "./history.ts";
import { type Answers, type NewMessage, readRequest } from "./request.ts";
import { everyReply, oneReply, respond } from "./streams.ts";

const notFound = (what: string): Error => refuse(404, `There is no such ${what}.`);
const uncached = { "cache-control": "no-store" };

/** The chat routes, as one client may use them. Every id that it gives is looked up within its own account. */
export class Chat {
  readonly #service: Service;
  readonly #client: Client;

  constructor(service: Service, client: Client) {
    this.#service = service;
    this.#client = client;
  }

  async post(request: Request): Promise<Response> {
    const asked = readRequest(await readBody(this.#service, request));
    return "message" in asked ? this.#send(asked) : this.#answer(asked);
  }

  async history(chatId: string, query: HistoryQuery): Promise<Response> {
    return Response.json(await readHistory(this.#service, await this.#existing(chatId), query), { headers: uncached });
  }

  /** Streams what is under way, or has failed. With `fromId`, it gives that message and all later ones even if they are finished. */
  async resume(chatId: string, fromId: string | undefined): Promise<Response> {
    const { ports } = this.#service;
    const { store, host } = ports.node;
    const sessionId = this.#sessionId(chatId);
    const nothing = new Response(null, { status: 204, headers: uncached });
    const session = await this.#find(sessionId);
    if (!session) return nothing;
    await recoverSession(ports, sessionId);
    await wake(ports, sessionId);

    const from = fromId ? await store.read(findRun, clientId(fromId, "from")) : undefined;
    const fromSeq = from?.sessionId === sessionId ? await store.read(firstInFeed, from.runId) : undefined;
    const since = fromSeq ?? (session.feed ?? 0) + 1;
    const turns = new Set((await store.read(openInSession, host, sessionId)).map(({ treeId }) => treeId));
    // A turn may fail while its client is away, who would otherwise hear of no error and hold half a message.
    const latest = session.head ? await store.read(findRun, session.head) : undefined;
    if (latest?.phase === "done" && failureOf(latest)) turns.add(latest.runId);
    const starts = await Promise.all([...turns].map(async (id) => (await store.read(firstInFeed, id)) ?? since));
    const wants = (id: string, seq: number): boolean => seq >= since || turns.has(id);
    const reader = new ReplyReader(ports, sessionId, Math.min(since, ...starts), wants);
    await reader.catchUp();
    if (reader.replies.size === 0) return nothing;
    return respond(this.#service, reader, everyReply(this.#service, sessionId, reader));
  }

  async stop(chatId: string): Promise<Response> {
    const session = this.#service.host.session(await this.#existing(chatId), { account: this.#client.account });
    return Response.json({ stopped: await session.stop() });
  }

  async #send({ chatId, message }: NewMessage): Promise<Response> {
    const service = this.#service;
    const sessionId = this.#sessionId(chatId);
    const { runId, watch } = await sendMessage(service, this.#client, sessionId, message);
    const [reader, reply] = await this.#turn(sessionId, runId);
    watch(reader);
    return respond(service, reader, oneReply(reader, reply));
  }

  async #answer({ chatId, turnId, held, approvals, questions }: Answers): Promise<Response> {
    const { host, ports } = this.#service;
    const sessionId = await this.#existing(chatId);
    // The first answer stands, so one that comes twice or too late changes nothing.
    const unlessSettled = (error: unknown): void => {
      if (!LegateError.is(error, "not-found")) throw error;
    };
    const open = ports.approvals === "queue" ? await host.listApprovals({ sessionId }) : [];
    const asked = ports.questions.answerer === "queue" ? await host.listQuestions({ sessionId }) : [];
    if (asked.some(({ id }) => questions.get(id)?.trim() === "")) throw refuse(400, "The answer is empty.");
    // Sent together, so that they share a commit.
    const writes: Promise<void>[] = [];
    for (const { id } of open) {
      const decision = approvals.get(id);
      if (decision) writes.push(host.resolveApproval(id, decision));
    }
    for (const { id } of asked) {
      const text = questions.get(id);
      if (text) writes.push(host.answer(id, text));
    }
    await Promise.all(writes.map((write) => write.catch(unlessSettled)));
    await recoverSession(ports, sessionId);
    const [reader, reply] = await this.#turn(sessionId, turnId);
    return respond(this.#service, reader, oneReply(reader, reply, held));
  }

  async #turn(sessionId: string, turnId: string): Promise<[ReplyReader, Reply]> {
    const found = await ReplyReader.ofTurn(this.#service.ports, sessionId, turnId);
    if (!found) throw notFound("message");
    return found;
  }

  #sessionId(chatId: string): string {
    return chatSessionId(this.#client.account, clientId(chatId, "The chat's id"));
  }

  async #find(sessionId: string): Promise<SessionRow | undefined> {
    const { store, host } = this.#service.ports.node;
    const session = await store.read(findSession, host, sessionId);
    return session?.account === this.#client.account ? session : undefined;
  }

  async #existing(chatId: string): Promise<string> {
    const sessionId = this.#sessionId(chatId);
    if (!(await this.#find(sessionId))) throw notFound("chat");
    return sessionId;
  }
}
