import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { connect } from "../../src/store/sqlite/connection.ts";

const app = fileURLToPath(new URL("app.ts", import.meta.url));
const root = fileURLToPath(new URL("../..", import.meta.url));

export interface Place {
  store: string;
  baseURL: string;
  effects?: string;
}

/** Loads the application in a process of its own, where it waits for `go`. */
export async function loadApp({ store, baseURL, effects }: Place, role: string, argument = "") {
  const env = { ...process.env, LEGATE_MODEL: "openai/model", OPENAI_BASE_URL: baseURL, EFFECTS: effects };
  const child = spawn(process.execPath, ["--import", "tsx", app, store, role, argument], { cwd: root, env });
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
