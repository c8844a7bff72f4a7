// Deploys one application from the tarball, in each of the ways that docs/guides/deploying.md describes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { beforeAll, expect, inject, onTestFinished, test, vi } from "vitest";
import { anthropic } from "../../bench/src/server/anthropic.ts";
import { startChatServer } from "../../src/testing/index.ts";
import { findServerBinaries, freePort, startCluster } from "../support/postgres-cluster.ts";
import { env, root, run } from "./run.ts";

const scratch = inject("scratch");
const app = join(scratch, "bundled-app");
const tool = (name: string) => join(app, "node_modules/.bin", name);
const needsAddon = Number.parseInt(process.versions.node, 10) < 24;
const hasPostgres = Boolean(findServerBinaries());

const guide = readFileSync(join(root, "docs/guides/deploying.md"), "utf8");
const standaloneConfig = /^```js\n(\/\/ next.config.mjs\n.*?)^```/ms.exec(guide)?.[1] as string;

const expected = {
  delegation: expect.stringContaining("echoed"),
  provider: "Streamed.",
  chat: expect.stringContaining('"type":"text-delta"'),
  erase: "Erased.",
  search: expect.stringContaining("a needle"),
  agentFiles: "scout",
  mcp: expect.stringContaining("a needle"),
  ...(hasPostgres && { fleet: expect.stringContaining("echoed") }),
};
const parts = Object.keys(expected);

beforeAll(async () => {
  cpSync(join(root, "test/package/app"), app, { recursive: true });
  await run(app, "npm", "install", "--no-audit", "--no-fund", inject("tarball"));
  const project = join(scratch, "project");
  mkdirSync(project);
  writeFileSync(join(project, "scout.md"), "---\nname: scout\ndescription: Finds things.\n---\nFind a needle.\n");

  const chat = await startChatServer(({ task, toolResults }) => {
    const call =
      task === "delegate" ? { name: "helper", input: { task: "echo" } } : { name: "echo", input: { text: "echoed" } };
    return toolResults[0]?.text ?? { toolCalls: [call] };
  });
  const claude = createServer((_, response) => {
    response.setHeader("content-type", "text/event-stream").end(anthropic.events({ text: "Streamed." }, "1").join(""));
  });
  await once(claude.listen(0, "127.0.0.1"), "listening");
  const cluster = hasPostgres ? await startCluster() : undefined;
  Object.assign(env, {
    CHAT_URL: chat.baseURL,
    CLAUDE_URL: `http://127.0.0.1:${(claude.address() as AddressInfo).port}`,
    DATABASE_URL: cluster?.url,
    MCP_SERVER: createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js"),
    NODE: process.execPath,
    PROJECT: project,
    STORE: join(scratch, "store/legate.db"),
  });
  return () => Promise.all([chat.close(), claude.close(), cluster?.remove()]);
});

async function resultsOf(cwd: string, ...command: [string, ...string[]]) {
  const [results = "", ...noise] = (await run(cwd, ...command)).trim().split("\n");
  expect(noise).toEqual([]);
  return JSON.parse(results);
}

/** Starts a Next.js server, and has its route exercise every part. */
async function resultsOfServer(cwd: string, ...args: string[]) {
  const port = await freePort();
  const server = spawn(process.execPath, args, { cwd, env: { ...env, PORT: `${port}`, HOSTNAME: "127.0.0.1" } });
  const exited = once(server, "exit");
  onTestFinished(async () => void (server.kill("SIGKILL") && (await exited)));
  const post = () => fetch(`http://127.0.0.1:${port}/api`, { method: "POST", body: JSON.stringify(parts) });
  return (await vi.waitFor(post, 60_000)).json();
}

test("Bun runs the application as it is, and its bundle", async () => {
  expect(await resultsOf(app, tool("bun"), "main.js", ...parts)).toEqual(expected);
  await run(app, tool("bun"), "build", "main.js", "--target=bun", "--outfile=out/bun.js");
  expect(await resultsOf(app, tool("bun"), "out/bun.js", ...parts)).toEqual(expected);
});

test.each([
  ["cjs", "out/main.cjs"],
  ["esm", "out/main.mjs"],
])("esbuild's %s bundle runs, with no banner", async (format, file) => {
  const flags = ["--bundle", "--platform=node", `--format=${format}`, `--outfile=${file}`, "--log-level=warning"];
  const peers = format === "esm" ? ["--external:bullmq", "--external:pg"] : [];
  expect(await run(app, tool("esbuild"), "main.js", ...flags, ...peers)).toBe("");
  expect(await resultsOf(app, process.execPath, file, ...parts)).toEqual(expected);

  // With no node_modules in reach, what cannot be bundled says so, and names what the guide's config lists.
  const alone = join(scratch, format);
  cpSync(join(app, file), join(alone, file));
  const { delegation, search } = await resultsOf(alone, process.execPath, file, "delegation", "search");
  if (!needsAddon) expect(delegation).toEqual(expected.delegation);
  const [, globs] = /outputFileTracingIncludes: \{ "\/\*\*": \[(.+?)\] \}/.exec(needsAddon ? delegation : search) ?? [];
  expect(standaloneConfig).toContain(globs);
});

test("Next.js builds and serves it with no config", async () => {
  expect(await run(app, tool("next"), "build")).not.toMatch(/warning/i);
  expect(await resultsOfServer(app, tool("next"), "start", "--hostname", "127.0.0.1")).toEqual(expected);
});

test("a standalone Next.js server works away from the application's node_modules, with the guide's config", async () => {
  writeFileSync(join(app, "next.config.mjs"), standaloneConfig);
  await run(app, tool("next"), "build");
  const alone = join(scratch, "standalone");
  renameSync(join(app, ".next/standalone"), alone);
  expect(await resultsOfServer(alone, "server.js")).toEqual(expected);
});
