import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const root = fileURLToPath(new URL("../..", import.meta.url));

// What npm tells its scripts about this checkout would mislead the npm that runs in another folder.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
);

/** The environment of every program that these tests start. None of them reports to its makers. */
export const env: NodeJS.ProcessEnv = {
  ...Object.fromEntries(inherited),
  NEXT_TELEMETRY_DISABLED: "1",
  DO_NOT_TRACK: "1",
};

/** Gives all that the program printed. */
export async function run(cwd: string, command: string, ...args: string[]) {
  const { stdout, stderr } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout + stderr;
}
