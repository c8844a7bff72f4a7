import { Console } from "node:console";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import * as legate from "../../index.ts";
import type { HandlerOptions } from "../../server/index.ts";
import { UsageError } from "../exit.ts";

/** A config file's host, and the options of `legate serve` that it exports by name. */
export interface Config extends Partial<HandlerOptions> {
  host: legate.Legate;
}

export async function loadConfig(file: string): Promise<legate.Legate> {
  return (await runConfig(file)).host;
}

/** Runs a config file, which only ever happens because `--config` names it. */
export async function runConfig(file: string): Promise<Config> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    throw new UsageError(`There is no config file ${path}. Give --config the path of a .ts or .js file.`);
  }
  // Stdout belongs to the answer, the JSON or the protocol, whatever the file and its tools log.
  globalThis.console = new Console(process.stderr);
  const { createJiti } = await import("jiti");
  // The file gets this copy of the package, so that it works whether or not another is installed beside it.
  const virtualModules = {
    legate,
    "legate/mcp": await import("../../mcp/index.ts"),
    "legate/postgres": await import("../../postgres/index.ts"),
    "legate/server": await import("../../server/index.ts"),
    "legate/testing": await import("../../testing/index.ts"),
    "legate/workspace": await import("../../workspace/index.ts"),
  };
  const loader = createJiti(import.meta.url, { virtualModules, fsCache: false, interopDefault: false });
  let host: Partial<legate.Legate> | undefined;
  let exported: Partial<Config> & { default?: legate.Legate };
  try {
    exported = await loader.import(path);
    host = await (exported.default ?? exported.host);
  } catch (cause) {
    throw new UsageError(`The config file ${file} failed: ${Object(cause).message ?? cause}`, { cause });
  }
  if (host?.operator && typeof host.generate === "function") return { ...exported, host: host as legate.Legate };
  throw new UsageError(`The config file ${file} exports no host. End it with: export default new Legate({ … });`);
}
