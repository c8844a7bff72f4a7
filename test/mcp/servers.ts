import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

const { resolve } = createRequire(import.meta.url);
const everythingPath = resolve("@modelcontextprotocol/server-everything/dist/index.js");

export const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
export const node = (...args: string[]) => ({ command: process.execPath, args });
export const everything = node(everythingPath);
export const filesystem = (root: string) =>
  node(resolve("@modelcontextprotocol/server-filesystem/dist/index.js"), root);
export const raw = (options: object = {}) => node(fixture("raw-server.mjs"), JSON.stringify(options));

/** The reference server on a loopback port. */
export async function everythingOver(transport: "streamableHttp" | "sse", wantedPort = 0) {
  const child = spawn(process.execPath, ["--import", fixture("loopback-only.mjs"), everythingPath, transport], {
    env: { PORT: String(wantedPort) },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const exited = once(child, "exit");
  async function kill() {
    child.kill("SIGKILL");
    await exited;
  }
  onTestFinished(kill);
  const [port] = await once(child, "message");
  return { url: `http://127.0.0.1:${port}/${transport === "sse" ? "sse" : "mcp"}`, port: port as number, kill };
}

export function isRunning(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
