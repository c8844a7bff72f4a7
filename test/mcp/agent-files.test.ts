import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type FileAgent, loadAgentFiles } from "legate/workspace";
import { describe, expect, it } from "vitest";
import { setUp, temporaryFolder } from "../support/fixture.ts";
import { raw } from "./servers.ts";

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
    const path = join(temporaryFolder(), "helper.md");
    writeFileSync(path, `---\ndescription: Helps.\n${matter}\n---\nDo the work.`);
    const { agents } = await loadAgentFiles(path);
    host.registerTool(BASH, { description: "Runs.", inputSchema: {}, execute: () => "" });
    await host.connectMcp(
      "maps",
      raw({ pages: [[{ name: "look", annotations: { readOnlyHint: true } }, { name: "drop" }]] }),
    );
    await host.runIsolatedAgent(agents[0] as FileAgent, "Go");
    expect(server.requests[0]?.tools.filter((name) => [BASH, LOOK, DROP].includes(name))).toEqual(offered);
  });
});
