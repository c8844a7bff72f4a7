// The server is llama.cpp's own: its slots, grammars, parsers and errors are real. Only the model is scripted.
import { describe, expect, test } from "vitest";
import { newProject } from "../cli/project.ts";
import { type Rule, toolCall } from "./scripted-model.ts";
import { hasLlamaServer, startLlamaServer } from "./server.ts";

const skipped = !hasLlamaServer && process.env.LEGATE_REQUIRE_ALL_TESTS !== "1";
if (skipped) process.stderr.write("Skipping the tests on a real model server: llama-server is not on PATH.\n");

const contextTokens = 8192;

async function runOnLlama(rules: Rule[], files: Record<string, string>, args: string[]) {
  const [{ legate }, { baseURL, logged }] = await Promise.all([newProject([], files), startLlamaServer(rules)]);
  const result = await legate(["run", ...args, "--base-url", baseURL, "-m", "scripted", "--json"]);
  return { ...result, logged };
}

describe.skipIf(skipped).each([
  ["streamed", []],
  ["plain", ["--no-stream"]],
])("legate run on llama-server, %s", (_, mode) => {
  test("four workers finish, though their prompts do not fit the shared context together", async () => {
    const parts = [1, 2, 3, 4];
    // A long answer keeps each slot full until the other three have begun.
    const findings = Array.from({ length: 400 }, (_, index) => `Finding ${index}. `);
    const { code, stderr, json, logged } = await runOnLlama(
      [
        { when: "Finding 0.", say: ["The parts are surveyed."] },
        { when: "workerId", say: ["I am waiting for the workers."] },
        { when: "Survey", say: parts.map((part) => toolCall("delegate_task", { task: `Study part ${part}` })) },
        { when: "Study", say: [toolCall("read_file", { path: "orchard.txt" })] },
        { when: "pears", say: findings },
      ],
      { "orchard.txt": `${"Apples and pears grow here. ".repeat(10)}\n`.repeat(11) },
      ["Survey the orchard", ...mode],
    );
    expect(code, stderr).toBe(0);
    const { content, workers } = json();
    expect(content).toBe("The parts are surveyed.");
    expect(workers).toMatchObject(parts.map((part) => ({ label: `Study part ${part}`, status: "completed" })));
    for (const { ownUsage } of workers) expect(ownUsage.input).toBeGreaterThan(contextTokens / 3);
    expect(logged(/Context size has been exceeded/)).not.toEqual([]);
    expect(logged(/grammar/i)).toEqual([]);
  });

  test("a result that overflows the context gives way, and the run goes on", async () => {
    const { code, stderr, json, logged } = await runOnLlama(
      [
        { when: "retrieve_context", say: ["The file is too long to hold at once."] },
        { when: "Read", say: [toolCall("read_file", { path: "orchard.txt" })] },
      ],
      { "orchard.txt": `${"Apples and pears grow here. ".repeat(10)}\n`.repeat(40) },
      ["Read the file", ...mode],
    );
    expect(code, stderr).toBe(0);
    expect(json().content).toBe("The file is too long to hold at once.");
    expect(logged(/exceeds the available context size/)).not.toEqual([]);
    expect(logged(/grammar/i)).toEqual([]);
  });
});

test.skipIf(skipped)("legate check finds what llama-server and its model can do", async () => {
  const lookUp = (door: string) => toolCall("look_up_code", { door });
  const [{ legate }, { baseURL }] = await Promise.all([
    newProject(),
    startLlamaServer([
      { when: "both doors", say: [`${lookUp("north")}\n`, lookUp("south")] },
      { when: "Start one worker", say: [toolCall("delegate_task", { task: "Name a fruit" })] },
      { when: "", say: ["A pear, ", "I think."] },
    ]),
  ]);
  const { findings } = (await legate(["check", "--base-url", baseURL, "-m", "scripted", "--json"])).json();
  expect(findings).toMatchObject([
    { name: "Plain call", verdict: "works" },
    { name: "Usage", verdict: "works" },
    { name: "Price", verdict: "lacking" },
    { name: "Streaming", verdict: "works" },
    // The script has no rule for this probe.
    { name: "Tool call", verdict: "fails" },
    { name: "Parallel calls", verdict: "works" },
    { name: "Delegation", verdict: "works" },
    { name: "Caching", verdict: "works" },
  ]);
});
