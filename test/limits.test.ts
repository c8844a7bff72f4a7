import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { limits } from "legate";
import { type Reply, startChatServer } from "legate/testing";
import { expect, it } from "vitest";
import { calls } from "./support/agents.ts";
import { loopback } from "./support/loopback.ts";

const program = fileURLToPath(new URL("support/past-limit.ts", import.meta.url));

type Expected = Record<string, [code: string, words: string]>;

/** Makes each attempt in a child process with a 256 MB heap, and checks how it was refused. */
async function expectRefusals(baseURL: string, expected: Expected) {
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--max-old-space-size=256", "--import", "tsx", program, ...Object.keys(expected)],
    { env: { PATH: process.env.PATH, LEGATE_MODEL: "openai/scripted", OPENAI_BASE_URL: baseURL } },
  );
  const lines = stdout.trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual(
    Object.values(expected).map(([code, words]) => ({ code, words: expect.stringContaining(words) })),
  );
}

it("refuses what host code brings past a limit, with no request", async () => {
  await using server = await startChatServer();
  await expectRefusals(server.baseURL, {
    taskChars: ["invalid-input", `at most ${limits.taskChars} characters`],
    keyChars: ["invalid-input", `1 to ${limits.keyChars} characters`],
    artifact: ["invalid-input", `at most ${limits.toolResultChars} characters`],
    checklistItems: ["invalid-input", `at most ${limits.checklistItems} items`],
    checklistTextChars: ["invalid-input", `${limits.checklistTextChars}`],
    queuedRuns: ["pool-timeout", "100 runs are queued"],
  });
  expect(server.stats.requests).toBe(0);
});

it("refuses what a model or a tool brings past a limit, and the turn goes on", async () => {
  const echo = (text: string): Reply => ({ toolCalls: [{ name: "echo", arguments: text }] });
  const replies: Record<string, () => Reply> = {
    argumentChars: () => echo(JSON.stringify({ text: "x".repeat(limits.argumentChars) })),
    jsonDepth: () => echo(`${'{"a":'.repeat(500_000)}1${"}".repeat(500_000)}`),
    callsPerStep: () => ({ toolCalls: Array(limits.callsPerStep * 3).fill({ name: "echo" }) }),
    hugeText: () => calls("huge", { kind: "text" }),
    hugeObject: () => calls("huge", { kind: "object" }),
    hugeBytes: () => calls("huge", { kind: "bytes" }),
  };
  await using server = await startChatServer(
    ({ task, step, toolResults: [result] }) => {
      if (task !== "nesting") return step === 0 ? (replies[task]?.() as Reply) : "Done";
      return result ? (result.json.content ?? result.text) : calls("again", { task });
    },
    { record: false },
  );
  const tooLarge: Expected[string] = ["failed", `more than ${limits.toolResultChars} characters`];
  await expectRefusals(server.baseURL, {
    argumentChars: ["invalid-input", `longer than ${limits.argumentChars} characters`],
    jsonDepth: ["invalid-input", `deeper than ${limits.jsonDepth} levels`],
    callsPerStep: ["invalid-input", `at most ${limits.callsPerStep} calls`],
    hugeText: tooLarge,
    hugeObject: tooLarge,
    hugeBytes: tooLarge,
    nesting: ["depth-limit", `depth limit (${limits.nesting})`],
  });
  expect(server.stats.refused).toEqual([]);
});

it("hangs up on a reply that never ends, and does not ask again", async () => {
  const filler = "x".repeat(2 ** 16);
  function* endless(streamed: boolean) {
    const event = `data: ${JSON.stringify({ choices: [{ delta: { content: filler } }] })}\n\n`;
    if (!streamed) yield '{"choices":[{"message":{"content":"';
    for (;;) yield streamed ? event : filler;
  }
  const server = await loopback((response, { stream }) => {
    response.setHeader("content-type", stream ? "text/event-stream" : "application/json");
    Readable.from(endless(stream)).pipe(response);
  });
  const tooLong: Expected[string] = ["provider-error", "more than 64 MiB"];
  await expectRefusals(server.url, { response: tooLong, streamedResponse: tooLong });
  expect(server.requests).toHaveLength(2);
});

it("has every limit in the manual, at its value", () => {
  const manual = readFileSync(new URL("../docs/reference/limits.md", import.meta.url), "utf8");
  for (const [name, value] of Object.entries(limits))
    expect(manual).toContain(`| \`${name}\` | ${value.toLocaleString("en-US")} `);
});
