// biome-ignore-all lint/suspicious/noTemplateCurlyInString: configuration files write their variables this way
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readMcpConfig } from "legate/mcp";
import { afterEach, expect, it, vi } from "vitest";
import { temporaryFolder } from "../support/fixture.ts";

afterEach(() => void vi.unstubAllEnvs());

function read(content: string | Buffer | object) {
  const path = join(temporaryFolder(), "mcp.json");
  writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return readMcpConfig(path);
}

const servers = { files: { command: "node", args: ["café.js"] }, web: { url: "https://example.com/a//b" } };

it.each([
  ["mcpServers", { mcpServers: servers, theme: "dark" }],
  ["VS Code's servers", { servers, inputs: [] }],
  ["VS Code's settings", { mcp: { servers } }],
  ["a plugin's bare list", servers],
  ["a byte order mark and CRLF", `\uFEFF${JSON.stringify({ mcpServers: servers }, null, 2).replaceAll("\n", "\r\n")}`],
  ["comments and trailing commas", `// Mine\n{ /* all */ "mcpServers": ${JSON.stringify(servers)}, }`],
])("reads %s", async (_, content) => {
  expect(await read(content)).toEqual(servers);
});

it("takes other clients' spellings, and leaves out what is disabled", async () => {
  const mcpServers = {
    off: { command: "${UNSET_HERE}", disabled: true },
    db: { type: "stdio", command: " db ", args: [5432], env: { DEBUG: true, NONE: null }, url: "", autoApprove: ["x"] },
    old: { type: "sse", serverUrl: "http://example.com/sse", disabledTools: ["drop"], headers: null },
    gemini: { httpUrl: "http://example.com/", includeTools: ["read"], timeout: 5 },
  };
  expect(await read({ mcpServers })).toEqual({
    db: { command: "db", args: ["5432"], env: { DEBUG: "true" } },
    old: { type: "sse", url: "http://example.com/sse", excludeTools: ["drop"] },
    gemini: { url: "http://example.com/", tools: ["read"] },
  });
});

it("fills in variables, once", async () => {
  vi.stubEnv("MY_TOKEN", "$&${HOME}");
  const root = temporaryFolder();
  mkdirSync(join(root, ".vscode"));
  const args = ["${MY_TOKEN}", "a ${env:MY_TOKEN}", "${UNSET_HERE:-http://a:1}", "${workspaceFolder}/x", "$1"];
  writeFileSync(join(root, ".vscode/mcp.json"), JSON.stringify({ servers: { s: { command: "s", args } } }));
  expect(await readMcpConfig(join(root, ".vscode/mcp.json"))).toEqual({
    s: { command: "s", args: ["$&${HOME}", "a $&${HOME}", "http://a:1", `${root}/x`, "$1"] },
  });
});

it.each([
  ["", /no "mcpServers" object/],
  ['{ "name": "a-package" }', /no "mcpServers" object/],
  ['{ "mcpServers": {\n"a": { "command": "C:\\Program" } } }', /line 2.*each \\ of a path/],
  ['{ "mcpServers": { "a": { "command": "a" }\n"b": { "command": "b" } } }', /line 2.*comma expected/],
  ['{ "mcpServers": { "a": { "command": "a" },\n"a": { "command": "b" } } }', /line 2 repeats "a"/],
  [Buffer.from("\uFEFF{}", "utf16le"), /Save it as UTF-8/],
  [{ mcpServers: { a: { args: [] } } }, /"a" must have either a "command" or a "url"/],
  [{ mcpServers: { a: { command: "a", args: "-y x" } } }, /"a".args must be an array/],
  [{ mcpServers: { a: { command: "a", env: { K: "${UNSET_HERE}" } } } }, /UNSET_HERE}, which is not set/],
  [{ servers: { a: { command: "a", env: { K: "${input:api-key}" } } } }, /only an editor can ask for/],
])("names the file and the cause when it refuses: %#", async (content, why) => {
  const error = await read(content).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid-input", message: expect.stringContaining("mcp.json") });
  expect(error.message).toMatch(why);
});
