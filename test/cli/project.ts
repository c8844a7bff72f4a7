import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type ChatServerOptions, type Script, startChatServer } from "legate/testing";
import { build } from "rolldown";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import bundling from "../../rolldown.config.ts";
import { temporaryFolder } from "../support/fixture.ts";

let bundle: string;

// Bundled as the package is, which starts several times faster than compiling it in each child.
beforeAll(async () => {
  const scratch = fileURLToPath(new URL("../.scratch", import.meta.url));
  mkdirSync(scratch, { recursive: true });
  bundle = mkdtempSync(join(scratch, "cli-"));
  await build({ ...bundling, output: { ...bundling.output, dir: join(bundle, "dist") } });
  copyFileSync(new URL("../../package.json", import.meta.url), join(bundle, "package.json"));
});
afterAll(() => rmSync(bundle, { recursive: true, force: true }));

interface Launch {
  env?: Record<string, string | undefined>;
  cwd?: string;
}

export type Project = Awaited<ReturnType<typeof newProject>>;

/** A folder with these files, in which the command talks to a scripted server. */
export async function newProject(script?: Script, files: Record<string, string> = {}, options?: ChatServerOptions) {
  const folder = realpathSync(temporaryFolder());
  const home = temporaryFolder();
  const server = await startChatServer(script, options);
  onTestFinished(async () => {
    await server.close();
    expect(server.stats.refused).toEqual([]);
  });

  function write(name: string, text: string) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  for (const [name, text] of Object.entries(files)) write(name, text);

  function launch([program = "", ...args]: string[], { env, cwd = folder }: Launch = {}) {
    const child = spawn(program, args, {
      cwd,
      env: {
        PATH: process.env.PATH,
        HOME: home,
        LEGATE_MODEL: "openai/model",
        OPENAI_BASE_URL: server.baseURL,
        ...env,
      },
    });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text) => {
        output[name] += text;
      });
    }
    const ended = once(child, "close").then(([code]) => ({
      code: code as number | null,
      ...output,
      json: () => JSON.parse(output.stdout),
    }));
    onTestFinished(async () => {
      child.kill("SIGKILL");
      await ended;
    });
    return { child, output, ended, says: (pattern: RegExp) => expect.poll(() => output.stderr).toMatch(pattern) };
  }

  const commandOf = (args: string[]) => [process.execPath, join(bundle, "dist/cli/main.js"), ...args];
  /** With an `input` of null, stdin is left open. */
  function start(args: string[], how: Launch & { input?: string | Buffer | null } = {}) {
    const running = launch(commandOf(args), how);
    if (how.input !== null) running.child.stdin.end(how.input);
    return running;
  }
  const legate = (...args: Parameters<typeof start>) => start(...args).ended;
  const read = (name: string) => readFileSync(join(folder, name), "utf8");
  return { folder, home, server, write, read, commandOf, launch, start, legate };
}

export function call(name: string, input?: unknown) {
  return { toolCalls: [{ name, input }] };
}

export function delegate(...tasks: string[]) {
  return { toolCalls: tasks.map((task) => ({ name: "delegate_task", input: { task } })) };
}

export const never = new Promise<never>(() => {});

/** An MCP server that leaves a file `started` behind, and has the one tool `ping`. */
export const mcpFiles = {
  ".mcp.json": JSON.stringify({ mcpServers: { echo: { command: process.execPath, args: ["server.mjs"] } } }),
  "server.mjs": `
    import { writeFileSync } from "node:fs";
    import { McpServer } from "${import.meta.resolve("@modelcontextprotocol/server")}";
    import { StdioServerTransport } from "${import.meta.resolve("@modelcontextprotocol/server/stdio")}";
    writeFileSync("started", "");
    const server = new McpServer({ name: "echo", version: "1" });
    server.registerTool("ping", { description: "Pings." }, () => ({ content: [{ type: "text", text: "pong" }] }));
    await server.connect(new StdioServerTransport());`,
};

export const configFile = `
  import { Legate } from "legate";
  enum Stock { Bolts = 12 }
  const host: Legate = new Legate({ name: "depot", store: "depot.db" });
  host.registerTool("stock", { description: "Counts.", inputSchema: { type: "object" }, execute: () => Stock.Bolts });
  console.log("Loaded.");
  setInterval(() => {}, 1000);
  export default host;`;
