// What `legate check` asks of a model. Each probe is a real turn, and is judged by what the model then did.
import { randomInt } from "node:crypto";
import type { GenerateOptions, GenerateResult, Legate } from "../../index.ts";
import { cost, counted, elapsed, number } from "../terminal/figures.ts";

export interface Finding {
  name: string;
  /** Legate can work without something that is `lacking`. */
  verdict: "works" | "lacking" | "fails";
  detail: string;
  /** What to set. */
  advice?: string;
}

export interface ProbeContext {
  host: Legate;
  /** The options that all of its turns share. */
  turn: Partial<GenerateOptions>;
}

export interface Probe {
  name: string;
  /** What to set if the provider refuses the probe. */
  advice?: string;
  run(context: ProbeContext): Promise<Finding[]>;
}

const toolName = "look_up_code";
/** No model can guess these, so an answer that holds one has read the tool's result. */
const codes = { north: String(randomInt(100_000, 1_000_000)), south: String(randomInt(100_000, 1_000_000)) };

export function registerProbeTool(host: Legate): void {
  host.registerTool(toolName, {
    description: "Gives the code of one door.",
    inputSchema: {
      type: "object",
      properties: { door: { enum: Object.keys(codes), type: "string" } },
      required: ["door"],
    },
    execute: ({ door }: { door: keyof typeof codes }) => `The code is ${codes[door]}.`,
  });
}

/** The limits keep a model that rambles or loops to a few cents. */
function turnOf({ turn }: ProbeContext, input: string, more?: Partial<GenerateOptions>): GenerateOptions {
  return { ...turn, input, tools: [], maxTokens: 2048, budget: { maxRequests: 8 }, ...more };
}

function ask(context: ProbeContext, input: string, more?: Partial<GenerateOptions>): Promise<GenerateResult> {
  return context.host.generate(turnOf(context, input, more));
}

function works(name: string, detail: string): Finding {
  return { name, verdict: "works", detail };
}

export const plainCall: Probe = {
  name: "Plain call",
  async run(context) {
    const began = Date.now();
    const { content, stopReason, usage } = await ask(context, "Reply with one word: ready");
    if (!content.trim()) throw new Error(`The reply had no text, and ended as "${stopReason}".`);
    const tokens: Finding =
      usage.input > 0 && usage.output > 0
        ? works("Usage", `${number(usage.input)} tokens in, ${number(usage.output)} out`)
        : {
            name: "Usage",
            verdict: "lacking",
            detail: "the server counts no tokens",
            advice: "Limit runs with --max-requests.",
          };
    const price: Finding =
      usage.costUsd === undefined
        ? {
            name: "Price",
            verdict: "lacking",
            detail: "not known",
            advice: "To see costs, add --price, as in --price 3/15.",
          }
        : works("Price", `that call cost ${cost(usage)}`);
    return [works(this.name, `answered in ${elapsed(Date.now() - began)}`), tokens, price];
  },
};

const streaming: Probe = {
  name: "Streaming",
  advice: "Add --no-stream to `legate run`.",
  async run(context) {
    const stream = context.host.stream(turnOf(context, "Count from 1 to 20."));
    let pieces = 0;
    for await (const event of stream) if (event.type === "text-delta") pieces++;
    if (!(await stream.result).content.trim()) throw new Error("The streamed reply had no text.");
    return [works(this.name, `the reply came in ${counted(pieces, "piece")}`)];
  },
};

const toolCall: Probe = {
  name: "Tool call",
  advice: "Choose a model that calls tools, and switch tool calling on in its server.",
  async run(context) {
    const { content, toolExecutions } = await ask(context, "Look up the north door's code, and tell me.", {
      tools: [toolName],
    });
    if (toolExecutions.length === 0) throw new Error("The model answered without calling the tool.");
    if (!content.includes(codes.north)) throw new Error("The model called the tool, but did not use its result.");
    return [works(this.name, "called a tool, and used its result")];
  },
};

const parallelCalls: Probe = {
  name: "Parallel calls",
  async run(context) {
    const input = "Look up the codes of both doors at once, with two calls in one reply, and tell me.";
    const { runId } = await ask(context, input, { tools: [toolName] });
    const journal = await context.host.operator.readJournal(runId);
    if (journal.some((entry) => entry.type === "reply" && entry.message.toolCalls.length > 1)) {
      return [works(this.name, "made two calls in one reply")];
    }
    const advice = "Each worker then takes a step to start. Raise --max-steps for many workers.";
    return [{ name: this.name, verdict: "lacking", detail: "no reply held two calls", advice }];
  },
};

const caching: Probe = {
  name: "Caching",
  advice: "If the model's context is small, give its length with --context-window.",
  async run(context) {
    // Some providers cache no prefix below 4,096 tokens. This takes two or three for each repeat.
    const systemPrompt = `Ignore this filler.${" a 1".repeat(1900)}`;
    await ask(context, "Reply with one word: first", { systemPrompt });
    const { usage } = await ask(context, "Reply with one word: second", { systemPrompt });
    if (usage.cachedInput > 0) {
      return [
        works(this.name, `${number(usage.cachedInput)} of ${number(usage.input)} tokens were read from the cache`),
      ];
    }
    return [{ name: this.name, verdict: "lacking", detail: "no part of a repeated prompt was reported as cached" }];
  },
};

const delegation: Probe = {
  name: "Delegation",
  advice: "Choose a stronger model to supervise.",
  async run(context) {
    const input = "Start one worker whose task is to name a fruit. Collect its result, and tell me the fruit.";
    const { runId, content } = await ask(context, input, {
      tools: ["delegate_task", "collect_results"],
      awaitDelegates: true,
    });
    const workers = await context.host.listRuns({ parentRunId: runId });
    if (workers.length === 0) throw new Error("The model started no worker.");
    if (!workers.some(({ status }) => status === "completed")) throw new Error("Its worker did not complete.");
    if (!content.trim()) throw new Error("The model gave no answer after its worker had.");
    return [works(this.name, "started a worker, and answered with its result in hand")];
  },
};

/**
 * The rounds that follow a plain call which worked. The probes of a round run at once. The long prompt goes alone,
 * since a local server may share one context among its calls.
 */
export const rounds: readonly Probe[][] = [[streaming, toolCall, parallelCalls, delegation], [caching]];
