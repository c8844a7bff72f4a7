import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { isRecord, parseJson } from "../../core/json.ts";
import { type ParsedCommand, parseCommand } from "./shell-syntax.ts";

const runners = /^(?:npm|pnpm|yarn|bun|node|run-[sp]|npm-run-all)$/;

/** The line together with the scripts of package.json that it starts, and those that they start, in any of `folders`. */
export async function withPackageScripts(line: ParsedCommand, folders: string[]): Promise<ParsedCommand> {
  const whole = { ...line, commands: [...line.commands], outputs: [...line.outputs] };
  let unstarted: Set<[name: string, source: unknown]> | undefined;
  for (const [program = "", ...args] of whole.commands) {
    if (!runners.test(basename(program))) continue;
    unstarted ??= new Set((await Promise.all(folders.map(scriptsIn))).flat());
    const names = new Set(args.flatMap((name) => [`pre${name}`, name, `post${name}`]));
    for (const script of unstarted) {
      const [name, source] = script;
      if (!names.has(name) || typeof source !== "string") continue;
      unstarted.delete(script);
      const { commands, outputs } = await parseCommand(source);
      whole.commands.push(...commands);
      whole.outputs.push(...outputs);
    }
  }
  return whole;
}

/** A runner cannot start a script from a file that is missing or broken, and says so itself. */
async function scriptsIn(folder: string): Promise<[string, unknown][]> {
  const manifest = await readFile(join(folder, "package.json")).then(
    (bytes) => parseJson(new TextDecoder().decode(bytes)),
    () => undefined,
  );
  return isRecord(manifest) && isRecord(manifest.scripts) ? Object.entries(manifest.scripts) : [];
}
