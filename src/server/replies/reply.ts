import { outermostCallId } from "../../core/call-key.ts";
import type { NoteKind, ReplyEntry, ResultEntry } from "../../core/entries.ts";
import type { ApprovalRequest, EventBody, Question } from "../../core/events.ts";
import type { ToolCall } from "../../core/messages.ts";
import { isResumable, type Outcome } from "../../core/run.ts";
import { isBuiltIn } from "../../runs/bindings/toolbox.ts";
import { parseArguments } from "../../schemas/arguments.ts";
import type { FeedRow } from "../../store/feed.ts";
import type { Ports } from "../service.ts";
import { endingOf } from "./endings.ts";
import { type Call, isAsking, isQuestion, type ReplyPart, type Words, type Worker } from "./parts.ts";
import { hasProgressed, isAtWork, newWorker } from "./workers.ts";
import { Writing } from "./writing.ts";

/** A call of the turn's latest step. Its part is made when there is something to show. */
interface OpenCall {
  call: ToolCall;
  isDeferred: boolean;
  part?: Call;
  isDone?: true;
}

/** A request to a person, and the call that waits for it. */
interface Ask {
  part: Call;
  runId: string;
  index: number;
}

/** What a client sees of one turn and its workers: a fold over their rows of the session's feed. */
export class Reply {
  readonly id: string;
  readonly parts = new Set<ReplyPart>();
  /** The parts that are new or different since a reader last emptied this. */
  readonly changed = new Set<ReplyPart>();
  outcome: Outcome | undefined;
  readonly #ports: Ports;
  readonly #workers = new Map<string, Worker>();
  readonly #callIds = new Set<string>();
  #asks: Ask[] = [];
  #calls: OpenCall[] = [];
  readonly #writing = new Writing((part) => this.show(part));
  #steerings = 0;
  #isWriting = true;
  #step = 0;

  constructor(ports: Ports, id: string) {
    this.#ports = ports;
    this.id = id;
  }

  /** The requests that wait for a person, oldest first. */
  get asking(): Call[] {
    return this.#asks.map(({ part }) => part).filter(isAsking);
  }

  /** Whether a person must answer, and the turn itself has nothing to show meanwhile. */
  get waits(): boolean {
    const asks = this.#asks.filter(({ part }) => isAsking(part));
    if (asks.length === 0 || this.#isWriting) return false;
    if (asks.some(({ runId }) => runId !== this.id)) return true;
    return this.#calls.every(({ part, isDone }, index) => isDone || !part || asks.some((ask) => ask.index === index));
  }

  /** Whether the turn has ended, and so has every call that a person has approved. */
  get isOver(): boolean {
    return !!this.outcome && this.#asks.every(({ part }) => !part.decision || part.ending);
  }

  get hasWorkers(): boolean {
    return [...this.#workers.values()].some(isAtWork);
  }

  /** Whether later rows can add nothing to it. A turn that failed may have been carried on. */
  get isSettled(): boolean {
    return this.isOver && !this.hasWorkers && !isResumable(this.outcome?.stopReason);
  }

  employs(runId: string): boolean {
    const worker = this.#workers.get(runId);
    return !!worker && isAtWork(worker);
  }

  /** Whether an open call of the turn names this worker, as one does that sets an earlier turn's worker going again. */
  names({ runId, workerId }: FeedRow): boolean {
    const isNamed = ({ call, isDone }: OpenCall): boolean =>
      !isDone && (call.arguments.includes(runId) || call.arguments.includes(`"${workerId ?? runId}"`));
    return this.#calls.some(isNamed);
  }

  /** If the row puts a request to the client, this gives the part that stands for it. */
  add(row: FeedRow): Call | undefined {
    const { runId, entry, body } = row;
    if (entry?.type === "result") this.#endAsks(runId, entry);
    if (typeof body === "object" && body.type === "question") return this.#ask(body.question);
    if (typeof body === "object" && body.type === "approval-request") return this.#ask(body.request);
    if (runId !== this.id) this.#addToWorker(row);
    else if (typeof body === "object") this.#addEvent(body);
    else if (entry?.type === "leg") this.reopen();
    else if (entry?.type === "reply") this.#addReply(entry);
    else if (entry?.type === "result") this.#addResult(entry);
    else if (entry?.type === "note") this.#addNote(entry.kind, entry.text);
    else if (entry?.type === "outcome") this.#end(entry.outcome);
    return undefined;
  }

  /** The turn has been taken up again, and will write afresh whatever it was writing. */
  reopen(): void {
    this.outcome = undefined;
    this.#isWriting = this.#calls.every(({ isDone }) => isDone);
    this.#writing.restart();
  }

  /** Puts the requests that have no place yet in a last step of their own, which is where `useChat` looks for them. */
  showRequests(): void {
    const unplaced = this.#asks.filter(({ part }) => !this.parts.has(part));
    for (const { part } of unplaced) this.show(Object.assign(part, { step: this.#step + 0.5 }));
  }

  /** Takes all the messages that the turn was sent, and shows those that it has not read. */
  showUnread(mail: string[]): void {
    for (const message of mail.slice(this.#steerings)) this.#showSteering(message);
  }

  show(part: ReplyPart): void {
    this.parts.add(part);
    this.changed.add(part);
  }

  #showSteering(message: string): void {
    this.show({ kind: "steering", id: `${this.id}-steering-${++this.#steerings}`, message });
  }

  #addNote(kind: NoteKind, text: string): void {
    this.#writing.closeAnswer(kind === "not-shown");
    if (kind === "steering") this.#showSteering(text);
  }

  #addEvent(event: EventBody): void {
    if (event.type === "model-call") this.#isWriting = true;
    else if (event.type === "retry") this.#writing.restart();
    else if (event.type === "text-delta" || event.type === "reasoning-delta")
      this.#write(event.type === "text-delta" ? "text" : "reasoning", (text) => text + event.text);
  }

  /** Where a hook reviews answers, the client is shown only what it has let through. */
  #write(kind: Words["kind"], edit: (text: string) => string): void {
    if (!this.#ports.hooks.beforeAnswer) this.#writing.write(kind, this.#step + 1, edit);
  }

  #addReply({ message, deferred }: ReplyEntry): void {
    this.#write("text", () => message.text);
    this.#writing.finishCall(message.toolCalls.length === 0);
    this.#isWriting = false;
    this.#step++;
    for (const source of message.sources ?? []) this.show({ kind: "source", step: this.#step, source });
    this.#calls = message.toolCalls.map((call, index) => ({ call, isDeferred: !!deferred?.includes(index) }));
    const next = this.#calls[0];
    for (const open of this.#calls) if (open === next || !open.isDeferred) this.#showRunning(open);
  }

  /** A question is shown once it can be answered. */
  #showRunning(open: OpenCall | undefined): void {
    if (open && !open.part && open.call.name !== "ask_user") this.show(this.#partOf(open));
  }

  #partOf(open: OpenCall): Call {
    if (open.part) return open.part;
    const { id: given, name, arguments: text } = open.call;
    const parsed = parseArguments(text);
    // A model's ids are unique only within one of its replies.
    const id = this.#callIds.has(given) ? `${given}-${this.#step}` : given;
    this.#callIds.add(id);
    open.part = { kind: "call", step: this.#step, id, name, input: parsed.ok ? parsed.value : text };
    return open.part;
  }

  #addResult(result: ResultEntry): void {
    const open = this.#calls[result.index];
    if (!open) return;
    open.isDone = true;
    this.#endCall(this.#partOf(open), result);
    for (const file of result.files ?? [])
      if (file.type === "file") this.show({ kind: "file", step: this.#step, file });
    const next = this.#calls.find(({ isDone }) => !isDone);
    this.#showRunning(next);
    this.#isWriting = !next;
  }

  #endCall(part: Call, result: ResultEntry): void {
    const tool = this.#ports.binder.catalog.get(part.name);
    part.ending ??= endingOf(part, result, !tool || (isBuiltIn(tool) && !part.name.startsWith("tasks_")));
    this.show(part);
  }

  #end(outcome: Outcome): void {
    this.#writing.finishTurn(outcome.content);
    this.#isWriting = false;
    this.#step++;
    this.outcome = outcome;
    if (this.#ports.hooks.beforeAnswer && outcome.stopReason === "completed")
      this.show({ kind: "text", step: this.#step, text: outcome.content, isDone: true });
  }

  /** A request that the host puts to a callback is not the client's to answer. */
  #ask(request: ApprovalRequest | Question): Call | undefined {
    const { id, runId } = request;
    if ((isQuestion(request) ? this.#ports.questions.answerer : this.#ports.approvals) !== "queue") return undefined;
    const index = Number(outermostCallId(id).split(".").at(-1));
    const open = runId === this.id ? this.#calls[index] : undefined;
    const asked = isQuestion(request)
      ? { name: "ask_user", input: { question: request.question, choices: request.choices } }
      : { name: request.toolName, input: request.input };
    const own: Call = { kind: "call", step: this.#step, id, ...asked, request };
    const isTheCall = open?.call.name === asked.name && !open.part?.request;
    if (isTheCall && isQuestion(request)) open.part = own;
    const part = isTheCall ? Object.assign(this.#partOf(open), asked, { request }) : own;
    if (isTheCall) this.show(part);
    this.#asks.push({ part, runId, index });
    return part;
  }

  #endAsks(runId: string, result: ResultEntry): void {
    const isEnded = (ask: Ask): boolean => ask.runId === runId && ask.index === result.index;
    for (const { part } of this.#asks.filter(isEnded)) this.#endCall(part, result);
    this.#asks = this.#asks.filter((ask) => !isEnded(ask));
  }

  #addToWorker(row: FeedRow): void {
    const worker = this.#workers.get(row.runId) ?? newWorker(row);
    this.#workers.set(row.runId, worker);
    if (hasProgressed(worker, row)) this.show(worker);
  }
}
