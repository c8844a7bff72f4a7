import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  type ElicitRequest,
  type ElicitResult,
  type InputRequiredResult,
  isInputRequiredResult,
} from "@modelcontextprotocol/client";
import { callFacts, type ToolContext } from "../../core/tool.ts";
import { fillIn } from "./form.ts";

const mostRounds = 10;
const pauseMs = 250;
/** How long a server may still ask about a call that was given up. */
const lateRequestMs = 60_000;

interface Retry {
  inputResponses: Record<string, ElicitResult>;
  requestState?: string;
}

interface Call {
  context: ToolContext;
  isOpen: boolean;
}

/** Turns a server's request for input into questions to the person for whom it was called. */
export class Elicitation {
  readonly #server: string;
  readonly #calls = new Set<Call>();

  constructor(server: string) {
    this.#server = server;
  }

  async during<Result>(context: ToolContext, work: () => Promise<Result>): Promise<Result> {
    const call = { context, isOpen: true };
    this.#calls.add(call);
    try {
      const result = await work();
      this.#calls.delete(call);
      return result;
    } catch (error) {
      setTimeout(() => this.#calls.delete(call), lateRequestMs).unref();
      throw error;
    } finally {
      call.isOpen = false;
    }
  }

  /** From revision 2026-07-28 a server's forms are its answer to a call, which is then sent again with the responses. */
  async untilAnswered(
    context: ToolContext,
    send: (retry?: Retry) => Promise<CallToolResult | InputRequiredResult>,
  ): Promise<CallToolResult> {
    let result = await send();
    for (let round = 0; isInputRequiredResult(result); round++) {
      if (round === mostRounds) throw new Error(`it asked for input more than ${mostRounds} times`);
      const responses: [string, ElicitResult][] = [];
      for (const [key, request] of Object.entries(result.inputRequests ?? {})) {
        if (request.method !== "elicitation/create")
          throw new Error(`it needs ${request.method}, which is not offered`);
        responses.push([key, await this.#answer(request, context)]);
      }
      // With no form, the server is only asking to be called again.
      if (responses.length === 0) await sleep(pauseMs);
      result = await send({ inputResponses: Object.fromEntries(responses), requestState: result.requestState });
    }
    return result;
  }

  /** An older server does not say which call it means, and one session must never get another's question. */
  answerUnattached(request: ElicitRequest): Promise<ElicitResult> {
    const calls = [...this.#calls];
    const sessions = new Set(calls.map(({ context }) => context.rootSessionId));
    return this.#answer(request, sessions.size === 1 ? calls.findLast(({ isOpen }) => isOpen)?.context : undefined);
  }

  async #answer({ params }: ElicitRequest, context: ToolContext | undefined): Promise<ElicitResult> {
    const ask = context?.[callFacts]?.ask;
    if (!ask || params.mode === "url") return { action: "cancel" };
    return fillIn(params, `The MCP server "${this.#server}" asks: `, ask);
  }
}
