import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type FileAgent, loadAgentFiles, workspaceTools } from "legate/workspace";
import { describe, expect, it } from "vitest";
import { setUp, temporaryFolder } from "../support/fixture.ts";
import { raw } from "./servers.ts";

async function agentWith(matter: string) {
  const path = join(temporaryFolder(), "helper.md");
  writeFileSync(path, `---\ndescription: Helps.\n${matter}\n---\nDo the work.`);
  return (await loadAgentFiles(path)).agents[0] as FileAgent;
}

it("holds the shell of a file's agent to the commands that it names", async () => {
  const commands = ["echo hello", "echo private", "touch made", "echo hello; touch made"];
  const toolCalls = commands.map((command) => ({ name: "run_command", input: { command } }));
  const { host, server } = await setUp([{ toolCalls }, "Done."]);
  const root = temporaryFolder();
  host.registerTools(workspaceTools({ root, shell: { allow: ["echo *", "touch *"] } }));
  await host.runIsolatedAgent(await agentWith("tools: Bash(echo:*)\ndisallowedTools: Bash(echo private)"), "Go");
  const [ran, ...refused] = server.requests[1]?.toolResults.map(({ text }) => text) ?? [];
  expect(ran).toContain("hello");
  expect(refused).toEqual([/forbids/, /may run only/, /may run only/].map((words) => expect.stringMatching(words)));
  expect(readdirSync(root)).toEqual([]);
});

describe("an agent file, on a host with an MCP server", () => {
  const hooked = (matcher: string) => `hooks:\n  PreToolUse:\n    - matcher: "${matcher}"\n      hooks: []`;
  const [BASH, LOOK, DROP] = ["run_command", "mcp__maps__look", "mcp__maps__drop"];

  it.each([
    ["permissionMode: plan", [LOOK]],
    ["readonly: true", [LOOK]],
    [hooked("mcp__maps__.*"), [BASH]],
    [hooked("mcp__.*__drop"), [BASH, LOOK]],
    [hooked("^Bash$|look"), [DROP]],
    [hooked("Bash, mcp__maps__drop"), [LOOK]],
    [hooked("mcp__maps"), [BASH, LOOK, DROP]],
    [hooked("*"), []],
    [hooked(""), []],
    [hooked("(.*)*x"), []],
    [hooked("Bash("), []],
  ])("with %j is offered %j", async (matter, offered) => {
    const { host, server } = await setUp(["Done."]);
    host.registerTool(BASH, { description: "Runs.", inputSchema: {}, execute: () => "" });
    await host.connectMcp(
      "maps",
      raw({ pages: [[{ name: "look", annotations: { readOnlyHint: true } }, { name: "drop" }]] }),
    );
    await host.runIsolatedAgent(await agentWith(matter), "Go");
    expect(server.requests[0]?.tools.filter((name) => [BASH, LOOK, DROP].includes(name))).toEqual(offered);
  });
});
