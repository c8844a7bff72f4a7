import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type ElicitRequestFormParams,
  type ElicitResult,
  type InputRequiredResult,
  inputRequired,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { onAbort } from "../../core/abort.ts";
import { longestTimerMs } from "../../core/clock.ts";
import type { ApprovalDecision, ApprovalRequest } from "../../core/events.ts";
import { newId } from "../../core/ids.ts";
import { spelledOut } from "../../core/text.ts";
import type { Legate } from "../../host.ts";
import type { Answer } from "./session.ts";

/** A worker on another node raises no event here. */
const pollMs = 1_000;
/** How long a call is held for a client that has gone to ask its user. Its approvals are then asked again. */
const heldMs = 600_000;
/** Clients give up on a call that asks more often than this. */
const mostRounds = 8;

const cannotAsk = {
  approved: false,
  reason: "this MCP client cannot ask its user, who can run with --approvals queue",
};

/** A tool call that goes on while its client is away with questions. */
interface HeldCall {
  answer: Promise<Answer>;
  controller: AbortController;
  rounds: number;
  asked: string[];
  expiry?: NodeJS.Timeout;
}

/**
 * Puts a session's open approvals to the client's user. An older client can be asked at any time. From revision
 * 2026-07-28 the questions are the answer to a waiting call, which the client then sends again with the decisions.
 */
export class ClientApprovals {
  readonly #host: Legate;
  readonly #sessionId: string;
  readonly #asked = new Set<string>();
  readonly #held = new Map<string, HeldCall>();
  /** Each offers the open approvals to the client in its own way, and takes them out of the others' reach. */
  readonly #askers = new Set<(open: ApprovalRequest[]) => void>();
  readonly #stopListening: () => void;
  #isLookDue = false;
  readonly #timer = setInterval(() => this.#look(), pollMs).unref();

  constructor(host: Legate, sessionId: string) {
    this.#host = host;
    this.#sessionId = sessionId;
    this.#stopListening = host.onEvent(({ type }) => type === "approval-request" && this.#look());
  }

  askDirectly(server: Server): void {
    const decisionOn = async (request: ApprovalRequest): Promise<ApprovalDecision> => {
      if (!showsForms(server.getClientCapabilities())) return cannotAsk;
      return server.elicitInput(formFor(request), { timeout: longestTimerMs }).then(decisionIn, () => cannotAsk);
    };
    this.#askers.add((open) => {
      for (const request of open) void decisionOn(request).then((decision) => this.#decide(request.id, decision));
    });
  }

  /** Begins a call or takes it up again, and gives its answer, or else the questions that came first. */
  async around(
    begin: (signal: AbortSignal) => Promise<Answer>,
    { envelope, requestState, inputResponses = {} }: ServerContext["mcpReq"],
    signal: AbortSignal,
  ): Promise<Answer | InputRequiredResult> {
    const capabilities = (envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY];
    if (!capabilities) return begin(signal);
    const state = requestState<string>();
    const call = state === undefined ? heldCall(begin) : this.#takeUp(state, inputResponses);
    const unwatch = onAbort(signal, () => call.controller.abort());
    let asker = (_: ApprovalRequest[]): void => {};
    const questions = new Promise<InputRequiredResult>((resolve) => {
      asker = (open) => {
        if (!showsForms(capabilities)) for (const { id } of open) this.#decide(id, cannotAsk);
        else {
          this.#askers.delete(asker);
          resolve(this.#hold(call, open));
        }
      };
    });
    if (call.rounds++ < mostRounds) this.#askers.add(asker);
    this.#look();
    try {
      return await Promise.race([call.answer, questions]);
    } finally {
      this.#askers.delete(asker);
      unwatch();
    }
  }

  close(): void {
    this.#stopListening();
    this.#askers.clear();
    clearInterval(this.#timer);
    for (const { expiry } of this.#held.values()) clearTimeout(expiry);
  }

  /** Once for all the requests that are made together. */
  #look(): void {
    if (this.#askers.size === 0 || this.#isLookDue) return;
    this.#isLookDue = true;
    setImmediate(() => this.#offerOpenApprovals());
  }

  #offerOpenApprovals(): void {
    this.#isLookDue = false;
    this.#host.listApprovals({ sessionId: this.#sessionId }).then(
      (open) => {
        const [asker] = this.#askers;
        const fresh = open.filter(({ id }) => !this.#asked.has(id));
        if (!asker || fresh.length === 0) return;
        for (const { id } of fresh) this.#asked.add(id);
        asker(fresh);
      },
      // The store is looked at again in a moment.
      () => {},
    );
  }

  #hold(call: HeldCall, open: ApprovalRequest[]): InputRequiredResult {
    const requestState = newId();
    const giveUp = (): void =>
      void this.#takeUp(requestState, {}).answer.then(
        ({ retract }) => retract?.(),
        () => {},
      );
    this.#held.set(requestState, {
      ...call,
      asked: open.map(({ id }) => id),
      expiry: setTimeout(giveUp, heldMs).unref(),
    });
    const forms = open.map((request, index) => [`approval-${index}`, inputRequired.elicit(formFor(request))]);
    return inputRequired({ requestState, inputRequests: Object.fromEntries(forms) });
  }

  #takeUp(state: string, responses: Record<string, unknown>): HeldCall {
    const call = this.#held.get(state);
    // Beginning it again would do its work twice.
    if (!call) throw new Error("This call waited too long for its user. Its workers go on, and will ask again.");
    this.#held.delete(state);
    clearTimeout(call.expiry);
    for (const [index, id] of call.asked.entries()) {
      const response = responses[`approval-${index}`];
      if (response) this.#decide(id, decisionIn(response as ElicitResult));
      else this.#asked.delete(id);
    }
    return call;
  }

  /** An operator may have decided first, or the run may have ended. If it is still open, it is asked again. */
  #decide(id: string, decision: ApprovalDecision): void {
    void Promise.allSettled([this.#host.resolveApproval(id, decision)]).then(() => this.#asked.delete(id));
  }
}

function heldCall(begin: (signal: AbortSignal) => Promise<Answer>): HeldCall {
  const controller = new AbortController();
  return { answer: begin(controller.signal), controller, rounds: 0, asked: [] };
}

function showsForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

/** A client may accept an empty form unseen, so a yes is a field of its own. */
function formFor({ agentId, toolName, input, note }: ApprovalRequest): ElicitRequestFormParams {
  const message = [`${agentId} wants to call ${toolName} with`, JSON.stringify(input, null, 2), note ?? ""].join("\n");
  return {
    message: spelledOut(message.trim()),
    requestedSchema: {
      type: "object",
      properties: { allow: { type: "boolean", title: "Allow it" }, reason: { type: "string", title: "If not, why" } },
      required: ["allow"],
    },
  };
}

function decisionIn({ action, content }: ElicitResult): ApprovalDecision {
  if (action === "accept" && content?.allow === true) return { approved: true };
  return { approved: false, reason: content?.reason ? `the user said: ${content.reason}` : "the user said no" };
}
