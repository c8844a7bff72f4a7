import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Legate } from "legate";
import { type Script, startChatServer } from "legate/testing";
import { type WorkspaceOptions, workspaceTools } from "legate/workspace";
import { onTestFinished, vi } from "vitest";

export type Files = Record<string, string | Buffer>;

export function put(folder: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    fs.writeFileSync(join(folder, name), content);
  }
}

/** A folder with these files, beside a home folder of its own, so that no setting of the developer's applies. */
export function project(files: Files = {}) {
  const outside = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "legate-project-")));
  const [root, home] = [join(outside, "project"), join(outside, "home")];
  for (const folder of [root, home]) fs.mkdirSync(folder);
  put(root, files);
  vi.stubEnv("HOME", home);
  for (const name of ["XDG_STATE_HOME", "XDG_CONFIG_HOME"]) vi.stubEnv(name, undefined);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    fs.rmSync(outside, { recursive: true });
  });
  const at = (name: string) => join(root, name);
  return { root, home, outside, at, disk: (name: string) => fs.readFileSync(at(name), "utf8") };
}

/** A host with workspace tools, a scripted model, and an approver that agrees to everything and keeps the requests. */
export async function hostOn(options: WorkspaceOptions, script: Script = []) {
  const server = await startChatServer(script);
  const asked: { input: unknown; note?: string }[] = [];
  const host = new Legate({
    ...server.hostOptions,
    store: ":memory:",
    approvals: (request) => asked.push(request) > 0,
  });
  host.registerTools(workspaceTools(options));
  onTestFinished(async () => {
    await host.dispose();
    await server.close();
  });
  const use = (name: string, input: object = {}): Promise<unknown> => host.executeTool(name, input);
  return { host, server, asked, use };
}

export const call = (name: string, input: object = {}) => ({ toolCalls: [{ name, input }] });
