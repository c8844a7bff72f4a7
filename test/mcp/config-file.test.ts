// biome-ignore-all lint/suspicious/noTemplateCurlyInString: configuration files write their variables this way
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readMcpConfig } from "legate/mcp";
import { afterEach, expect, it, vi } from "vitest";
import { temporaryFolder } from "../support/fixture.ts";

afterEach(() => void vi.unstubAllEnvs());

function read(content: string | Buffer | object, name = "mcp.json") {
  const path = join(temporaryFolder(), name);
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
  ["UTF-16, as PowerShell writes it", Buffer.from(`\uFEFF${JSON.stringify({ servers })}`, "utf16le")],
  ["comments and trailing commas", `// Mine\n{ /* all */ "mcpServers": ${JSON.stringify(servers)}, }`],
])("reads %s", async (_, content) => {
  expect(await read(content)).toEqual(servers);
});

it("takes other clients' spellings, and leaves out what is disabled", async () => {
  const mcpServers = {
    off: { command: "${UNSET_HERE}", disabled: true },
    db: { type: "stdio", command: " db ", args: [5432], env: { DEBUG: true, NONE: null }, url: "", autoApprove: ["x"] },
    old: { type: "sse", serverUrl: "http://example.com/sse", disabledTools: ["drop"], headers: null },
    gemini: { httpUrl: "http://example.com/", includeTools: ["read"] },
  };
  expect(await read({ mcpServers })).toEqual({
    db: { command: "db", args: ["5432"], env: { DEBUG: "true" } },
    old: { type: "sse", url: "http://example.com/sse", excludeTools: ["drop"] },
    gemini: { url: "http://example.com/", tools: ["read"] },
  });
});

it("reads Gemini CLI's bare variables, timeouts and lists of servers, and only in its files", async () => {
  vi.stubEnv("MY_TOKEN", "t");
  const db = { command: "sh", args: ["echo $unset_here"], env: { A: "$MY_TOKEN", B: "a ${MY_TOKEN}" }, timeout: 5000 };
  const mcpServers = { db, Old: { command: "$UNSET_HERE" }, other: { command: "other" } };
  const filled = { command: "sh", args: db.args, env: { A: "t", B: "a t" }, timeoutMs: 5000 };
  expect(await read({ mcpServers, mcp: { allowed: ["db", "Old"], excluded: ["old"] } })).toEqual({ db: filled });
  expect(await read({ mcpServers: { db } }, "settings.json")).toEqual({ db: filled });
  await expect(read({ mcpServers }, "settings.json")).rejects.toThrow('"Old" uses $UNSET_HERE, which is not set');
  expect((await read({ mcpServers })).db).toEqual({ command: "sh", args: db.args, env: { A: "$MY_TOKEN", B: "a t" } });
});

it.each([1, 2])("reads the file of opencode %i, with its variables and its guards", async (version) => {
  vi.stubEnv("MY_TOKEN", "t");
  const keyFile = join(temporaryFolder(), "key");
  writeFileSync(keyFile, "k\n");
  const servers = {
    db: { type: "local", command: ["npx", "-y", "db"], environment: { TOKEN: "{env:MY_TOKEN}" } },
    web: { type: "remote", url: "https://example.com/", headers: { key: `{file:${keyFile}}` } },
    off: { type: "local", command: ["off"], enabled: false },
  };
  const guards = { tools: { "web*": false, web_get: true }, permission: { db_drop: "deny", "db_write*": "ask" } };
  expect(await read({ mcp: version === 1 ? servers : { servers }, ...guards })).toEqual({
    db: { command: "npx", args: ["-y", "db"], env: { TOKEN: "t" }, excludeTools: ["drop"], needsApproval: ["write*"] },
    web: { url: "https://example.com/", headers: { key: "k" }, tools: ["get"], excludeTools: [] },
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
  [Buffer.from('{"é":1}', "latin1"), /Save it as UTF-8/],
  [{ mcpServers: { a: { args: [] } } }, /"a" must have either a "command" or a "url"/],
  [{ mcpServers: { a: { command: "a", args: "-y x" } } }, /"a".args must be an array/],
  [{ mcpServers: { a: { command: "a", env: { K: "${UNSET_HERE}" } } } }, /UNSET_HERE}, which is not set/],
  [{ servers: { a: { command: "a", env: { K: "${input:api-key}" } } } }, /only an editor can ask for/],
])("names the file and the cause when it refuses: %#", async (content, why) => {
  const error = await read(content).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid-input", message: expect.stringContaining("mcp.json") });
  expect(error.message).toMatch(why);
});

it("names the limit on nesting, though a comment holds a quote", async () => {
  await expect(read(`// a 5" disk\n${"[".repeat(50_000)}`)).rejects.toThrow("1000 levels");
});
