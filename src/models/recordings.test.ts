import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  ask,
  events,
  failure,
  historyAfter,
  type Json,
  listen,
  loopback,
  send,
  trickle,
} from "../../test/support/loopback.ts";

// Real responses, from the fixtures of the Vercel AI SDK (Apache License 2.0).
const folder = new URL("../../test/models/recordings/", import.meta.url);
const models = {
  "chat-completions": "local/m",
  anthropic: "anthropic/claude-sonnet-4-5",
  google: "google/gemini-3-pro-preview",
};
const files = Object.keys(models).flatMap((provider) =>
  readdirSync(new URL(provider, folder)).map((file) => `${provider}/${file}`),
);

const errors: Record<string, [status: number, expected: object]> = {
  "chat-completions/reasoning-model-legacy-parameter-error.json": [400, { fault: "adapted" }],
  "google/google-429-retry-info.json": [429, { fault: "rate-limit", retryAfterMs: 34_400 }],
};

const sanFrancisco = [["weather", { location: "San Francisco" }]];
const expected: Record<string, { usage: number[]; calls?: unknown[]; finish?: string }> = {
  "anthropic-clear-thinking.1.chunks.txt": { usage: [69, 53, 0] },
  "anthropic-clear-thinking.1.json": { usage: [69, 33, 0] },
  "anthropic-refusal.chunks.txt": { usage: [18, 5, 0], finish: "content-filter" },
  "anthropic-refusal.json": { usage: [18, 5, 0], finish: "content-filter" },
  "anthropic-text.chunks.txt": { usage: [12, 30, 0] },
  "anthropic-text.json": { usage: [12, 29, 0] },
  "anthropic-tool-no-args.chunks.txt": { usage: [565, 48, 0], calls: [["updateIssueList", {}]] },
  "anthropic-tool-no-args.json": { usage: [602, 93, 0], calls: [["updateIssueList", {}]] },
  "azure-model-router.1.chunks.txt": { usage: [15, 78, 0] },
  "deepseek-tool-call.chunks.txt": { usage: [339, 83, 320], calls: sanFrancisco },
  "deepseek-tool-call.json": { usage: [339, 92, 320], calls: sanFrancisco },
  "groq-tool-call.chunks.txt": { usage: [210, 15, 0], calls: [["weather", {}]] },
  "groq-tool-call.json": { usage: [218, 15, 0], calls: [["weather", {}]] },
  "mistral-reasoning.chunks.txt": { usage: [10, 46, 0] },
  "mistral-reasoning.json": { usage: [10, 46, 0] },
  "mistral-tool-call.chunks.txt": { usage: [124, 22, 0], calls: sanFrancisco },
  "mistral-tool-call.json": { usage: [124, 22, 0], calls: sanFrancisco },
  "openai-text.chunks.txt": { usage: [16, 300, 0] },
  "openai-text.json": { usage: [16, 363, 0] },
  "google-tool-call-gemini3.chunks.txt": { usage: [29, 819, 0], calls: sanFrancisco },
  "google-tool-call-gemini3.json": { usage: [29, 1816, 0], calls: sanFrancisco },
};

/** Reads any of the three formats by field name alone, so that it shares nothing with the code under test. */
function wordsIn(value: Json, found = { text: "", reasoning: "", signature: "" }, thinking = false) {
  for (const [field, inner] of Object.entries(value ?? {})) {
    const thought = thinking || field === "thinking" || field === "reasoning_content";
    if (typeof inner === "object") wordsIn(inner, found, thought);
    else if (/signature$/i.test(field)) found.signature += inner;
    else if (/^(text|content|thinking|reasoning_content)$/.test(field)) found[thought ? "reasoning" : "text"] += inner;
  }
  return found;
}

describe("recorded responses", () => {
  it.each(files)("reads %s, whole and split at arbitrary bytes", async (file) => {
    const [provider, name] = file.split("/") as [keyof typeof models, string];
    const recorded = readFileSync(new URL(file, folder), "utf8");
    const server = await loopback();
    const model = server.resolver.resolve(models[provider]);
    const isStream = name.endsWith(".txt");
    const bodies = isStream ? recorded.trim().split("\n") : [recorded];
    const wire = isStream ? events(...bodies, ...(provider === "chat-completions" ? ["[DONE]"] : [])) : recorded;
    const cuts = fc.sample(fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 5 }), { seed: 7, numRuns: 3 });

    const error = errors[file];
    if (error) {
      server.handler = (response) => trickle(response.writeHead(error[0]), wire, [1]);
      expect(await failure(ask(model, { maxOutputTokens: 9 }))).toMatchObject(error[1]);
      return;
    }

    const words = wordsIn(bodies.map((body) => JSON.parse(body)));
    const { usage = [], calls = [], finish = "stop" } = expected[name] ?? {};
    for (const sizes of [[], ...(wire.length < 20_000 ? [[1]] : []), ...cuts]) {
      server.handler = (response) => trickle(response, wire, sizes);
      const reply = await (isStream ? listen(model) : ask(model));
      expect(reply).toMatchObject({
        finishReason: finish,
        usage: { input: usage[0], output: usage[1], cachedInput: usage[2] },
      });
      expect(reply.message.text).toBe(words.text.replace(/^<thinking>.*<\/thinking>\s*/s, ""));
      expect(reply.message.toolCalls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual(calls);
      if (isStream) expect(reply).toMatchObject({ heard: { text: words.text, reasoning: words.reasoning } });

      server.handler = (response) => send(response, "", 503);
      await failure(ask(model, { messages: historyAfter(reply.message) }));
      const replayed = wordsIn((server.sent.messages ?? server.sent.contents)[1]);
      expect(replayed).toEqual({ ...words, text: finish === "stop" ? words.text : "(empty)" });
    }
  });
});
