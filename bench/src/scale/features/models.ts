import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { deflateSync } from "node:zlib";
import type { InputPart, LanguageModelObject, LegateOptions } from "../../../../dist/index.js";
import { agent, anyInput, atOnce, type Feature, hostOf, timeHost, times } from "../kit.ts";
import { modelOf, steps } from "../model.ts";

const lookUp = { description: "Looks.", inputSchema: anyInput, execute: () => "Seen." };

/** A PDF whose pages are packed ten to a stream, with `padding` bytes that do not compress. */
function pdfOf(pages: number, padding = 0): InputPart {
  const head = Buffer.from("1 0 obj <</Type/ObjStm/Filter/FlateDecode>>stream\n");
  const stream = [head, deflateSync("<</Type/Page/Parent 1 0 R>>".repeat(10))];
  const pieces = [Buffer.from("%PDF-1.7\n"), ...times(pages / 10, () => stream).flat(), randomBytes(padding)];
  return { type: "file", data: Buffer.concat(pieces) };
}

/** A chat-completions server that drops each body unread, so that the cost is the client's. It checks their size. */
async function withSink(
  replyTo: (request: number) => object,
  leastBytes: number,
  work: (providers: LegateOptions["providers"]) => Promise<number>,
): Promise<number> {
  let [requests, bytes] = [0, 0];
  const server = createServer(async (request, response) => {
    bytes += Number(request.headers["content-length"]);
    await once(request.resume(), "end");
    response.end(JSON.stringify({ choices: [{ message: replyTo(requests++), finish_reason: "stop" }] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const cost = await work({ sink: { baseURL } }).finally(() => server.close().closeAllConnections());
  assert(bytes >= leastBytes);
  return cost;
}

/** N turns at once, each with one tool call. */
function turns(title: string, options: () => LegateOptions, budget?: { maxCostUsd: number }): Feature {
  return {
    title,
    unit: "turn",
    usual: 100,
    measure(size) {
      const host = hostOf(steps([["look", {}]]), options());
      host.registerTool("look", lookUp);
      return timeHost(host, size, async () => {
        const results = await atOnce(size, (index) => host.generate({ input: `Part ${index}`, budget }));
        assert(results.every(({ content, toolExecutions }) => content === "Done." && toolExecutions.length === 1));
      });
    },
  };
}

function refusing(): LanguageModelObject {
  const refusal = Object.assign(new Error("No credit"), { statusCode: 402 });
  return { ...modelOf(() => Promise.reject(refusal)), modelId: "down" };
}

export const models: Record<string, Feature> = {
  "file-steps": {
    title: "A turn of 20 steps has a PDF of N MB, over HTTP",
    unit: "MB sent",
    usual: 2,
    measure(size) {
      const call = (step: number): object => ({ function: { name: "look", arguments: `{"step":${step}}` } });
      const replyTo = (step: number): object => (step < 19 ? { tool_calls: [call(step)] } : { content: "Done." });
      return withSink(replyTo, 20e6 * size, (providers) => {
        const host = hostOf(steps(), { model: "sink/claude", providers });
        host.registerTool("look", lookUp);
        const input = [pdfOf(10, size * 1e6), { type: "text", text: "Read it." } as const];
        return timeHost(host, 20 * size, async () => assert.equal((await host.generate({ input })).content, "Done."));
      });
    },
  },
  "file-workers": {
    title: "delegate_each shows a PDF of 2 MB to N workers, over HTTP",
    unit: "worker",
    usual: 20,
    measure: (size) =>
      withSink(
        () => ({ content: "Read." }),
        2e6 * size,
        (providers) => {
          const request = { task: "Read it.", items: times(size, (index) => `Page ${index}`), agent: agent.id };
          const host = hostOf(
            ({ task, step }) => (step ? "Done." : [["delegate_each", { ...request, files: task.match(/file_\w+/) }]]),
            { providers },
          );
          host.registerAgentTool({ ...agent, model: "sink/model" });
          host.registerDelegationTools();
          const input = [pdfOf(10, 2e6)];
          return timeHost(host, size, () => host.generate({ input }));
        },
      ),
  },
  "many-files": {
    title: "A turn of 10 steps has N text files and a PDF of 10 N pages",
    unit: "file",
    usual: 100,
    measure(size) {
      const host = hostOf(steps(...times(9, (step): [string, object][] => [["look", { step }]])));
      host.registerTool("look", lookUp);
      const texts = times(
        size,
        (index): InputPart => ({ type: "file", data: Buffer.from(`${index},é\n`.repeat(200)) }),
      );
      const input = [...texts, pdfOf(10 * size)];
      return timeHost(host, size, async () => assert.equal((await host.generate({ input })).content, "Done."));
    },
  },
  reasoning: {
    title: "A streamed turn of N steps thinks for 10 KB in each",
    unit: "step",
    usual: 20,
    async measure(size) {
      const pieces = times(500, () => ({ type: "text-delta", id: "text", delta: "Let me think again. " }));
      const tag = (delta: string): object => ({ type: "text-delta", id: "text", delta });
      const finish = { type: "finish", finishReason: { unified: "stop" }, usage: {} };
      let step = 0;
      const doStream = async (): Promise<object> => {
        const call = { type: "tool-call", toolCallId: `c${++step}`, toolName: "look", input: `{"step":${step}}` };
        const parts = [tag("<think>"), ...pieces, tag("</think>"), step < size ? call : tag("Done."), finish];
        return { stream: ReadableStream.from(parts) };
      };
      const host = hostOf(steps(), { model: { ...modelOf(steps()), doStream } as LanguageModelObject });
      host.registerTool("look", lookUp);
      return timeHost(host, size, async () => {
        let thought = 0;
        for await (const event of host.stream({ input: "Think", maxSteps: size + 5 }))
          if (event.type === "reasoning-delta") thought += event.text.length;
        assert.equal(thought, size * 10_000);
      });
    },
  },
  "plain-turns": turns("N turns at once, with one tool call each", () => ({})),
  fallback: turns("The same, and the first model is out of credit", () => ({
    model: [refusing(), modelOf(steps([["look", {}]]))],
  })),
  prices: turns(
    "The same, with a cost budget and prices from the table",
    () => ({ model: { ...modelOf(steps([["look", {}]])), provider: "openai", modelId: "gpt-4o" } }),
    { maxCostUsd: 10 },
  ),
  "rate-limits": turns("The same, under rate limits that never bind", () => ({
    modelInfo: { "scripted/model": { requestsPerMinute: 1e7, tokensPerMinute: 1e10 } },
  })),
  "paced-turns": turns("The same, held to 500 requests a second", () => ({
    modelInfo: { "scripted/model": { requestsPerMinute: 30_000 } },
  })),
  hooks: turns("The same, with all three hooks", () => ({
    hooks: { beforeTool: () => {}, afterTool: ({ text }) => ({ text }), beforeAnswer: () => {} },
  })),
  summaries: {
    title: "A turn brings a history of N messages of 1 KB to a window of 16,000 tokens",
    unit: "message",
    usual: 200,
    measure(size) {
      const host = hostOf(steps(), { modelInfo: { "scripted/model": { contextWindow: 16_000 } } });
      const messages = times(size, (index) => ({
        role: index % 2 ? ("assistant" as const) : ("user" as const),
        content: `Message ${index}. `.repeat(80),
      }));
      return timeHost(host, size, async () =>
        assert((await host.generate({ input: "Go on", messages })).usage.requests > 1),
      );
    },
  },
};
