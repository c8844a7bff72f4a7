import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";
import { connect } from "../../src/store/sqlite/connection.ts";

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

let bundled: Promise<string> | undefined;

/** Bundled once, since a process that loads the source takes many times longer to start than to do its work. */
async function bundleApp() {
  // Inside the repository, where its dependencies resolve.
  const dir = pathOf(`../.scratch/crash-${process.pid}`);
  await build({
    input: pathOf("app.ts"),
    external: (id) => /^[^./\0]/.test(id) && !/^legate\b/.test(id),
    platform: "node",
    tsconfig: pathOf("../../tsconfig.json"),
    output: { dir },
  });
  return dir;
}

export async function removeBundle() {
  if (bundled) rmSync(await bundled, { recursive: true, force: true });
  bundled = undefined;
}

export interface Place {
  store: string;
  baseURL: string;
  effects?: string;
}

/** Loads the application in a process of its own, where it waits for `go`. */
export async function loadApp({ store, baseURL, effects }: Place, role: string, argument = "") {
  const env = { ...process.env, LEGATE_MODEL: "openai/model", OPENAI_BASE_URL: baseURL, EFFECTS: effects };
  bundled ??= bundleApp();
  const child = spawn(process.execPath, [`${await bundled}/app.js`, store, role, argument], { env });
  const errors = text(child.stderr);
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    output += chunk;
  });
  const closed = once(child, "close");
  await Promise.race([once(child.stdout, "data"), closed]);

  /** What its role gave, once the process has ended by itself. Undefined if it was killed. */
  const result = closed.then(async ([code, signal]) => {
    if (signal === "SIGKILL") return undefined;
    if (code !== 0) throw new Error(`The application ended with ${code ?? signal}: ${await errors}`);
    return JSON.parse(output.trim().split("\n").at(-1) as string);
  });
  return {
    pid: child.pid as number,
    go() {
      child.stdin.end();
      return result;
    },
    async kill() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}

/** SQLite's own verdict on a file: `ok`, or what is wrong. */
export function integrityOf(store: string) {
  const connection = connect(store);
  const [row] = connection.prepare("PRAGMA integrity_check").all() as { integrity_check: string }[];
  connection.close();
  return row?.integrity_check;
}
