import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, symlinkSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Client } from "eve/client";
import { SUPERVISOR, WORKER } from "../scenario.ts";
import type { Team, TeamOptions } from "./team.ts";

const bench = fileURLToPath(new URL("../..", import.meta.url));

/** An eve application is a folder, which is built here in the sample's own. The build's CPU time is not counted. */
function build(): void {
  cpSync(join(bench, "eve"), ".", { recursive: true });
  cpSync(join(bench, "src/scenario.ts"), "agent/lib/scenario.ts");
  cpSync(join(bench, "package.json"), "package.json");
  symlinkSync(join(bench, "node_modules"), "node_modules");
  writeFileSync("agent/instructions.md", SUPERVISOR.instructions);
  writeFileSync(`agent/subagents/${WORKER.name}/instructions.md`, WORKER.instructions);
  const guard = new URL("../loopback-only.js", import.meta.url).href;
  execFileSync(process.execPath, ["--import", guard, "node_modules/eve/bin/eve.js", "build", "--skip-sandbox-prewarm"]);
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** eve's production server, on its local store. It runs in the measured process, and so does its client. */
export async function createTeam({ baseURL }: TeamOptions): Promise<Team> {
  const port = await freePort();
  const baseUrl = `http://127.0.0.1:${port}`;
  Object.assign(process.env, { MODEL_URL: baseURL, HOST: "127.0.0.1", PORT: port, WORKFLOW_LOCAL_BASE_URL: baseUrl });
  build();
  await import(pathToFileURL(resolve(".output/server/index.mjs")).href);
  const client = new Client({ baseUrl });
  return async () => {
    const { delivery } = await client.sessions.create({ message: SUPERVISOR.prompt });
    return (await delivery.result()).reply ?? "";
  };
}
