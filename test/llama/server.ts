import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { temporaryFolder } from "../support/fixture.ts";
import { type Rule, scriptedModel } from "./scripted-model.ts";

const program = process.env.LEGATE_TEST_LLAMA_SERVER ?? "llama-server";

export const hasLlamaServer = spawnSync(program, ["--version"]).status === 0;

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** Serves a scripted model until the test ends. By llama.cpp's default, four slots share the 8,192 tokens. */
export async function startLlamaServer(rules: Rule[]) {
  const model = join(temporaryFolder(), "scripted.gguf");
  writeFileSync(model, scriptedModel(rules));
  const port = String(await freePort());
  const child = spawn(program, ["-m", model, "-c", "8192", "--host", "127.0.0.1", "--port", port, "--threads", "1"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log += text;
  });
  const closed = once(child, "close");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await closed;
  });
  await expect.poll(() => log).toContain("all slots are idle");
  return {
    baseURL: `http://127.0.0.1:${port}/v1`,
    logged: (pattern: RegExp) => log.split("\n").filter((line) => pattern.test(line)),
  };
}
