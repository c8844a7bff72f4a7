import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { decodeText } from "../../core/encoding.ts";
import { gitList } from "../git/git.ts";
import { type ParsedCommand, parseCommand } from "./shell-syntax.ts";

/** A command line, and the folder that it starts in. */
export interface StartedLine extends ParsedCommand {
  folder: string;
}

interface Script {
  folder: string;
  name: string;
  source: string;
}

const runners = /^(?:npm|pnpm|yarn|bun|node|run-[sp]|npm-run-all|turbo|lerna|nx)$/;
/** npm's commands that start scripts of other names. */
const aliases: [command: RegExp, scripts: string[]][] = [
  [/^(?:t|tst|tes|[cs]?it|.*install.*-test)$/, ["test"]],
  [/^restart$/, ["stop", "start"]],
  [/^(?:pack|publish)$/, ["pack", "prepare", "prepublishOnly"]],
];

/**
 * The line together with the scripts that it may start, and those that they may start. Runners have many ways to
 * choose a package, so a name stands for that script in every package.json of the checkout at `top`.
 */
export async function withPackageScripts(line: StartedLine, top: string): Promise<StartedLine[]> {
  const lines = [line];
  let unstarted: Set<Script> | undefined;
  for (const { commands } of lines) {
    const words = commands.flatMap(runnerArguments);
    if (words.length === 0) continue;
    unstarted ??= new Set(await scriptsUnder(top));
    const names = words.flatMap(namesIn);
    for (const script of unstarted) {
      if (!names.some((name) => starts(name, script))) continue;
      unstarted.delete(script);
      lines.push({ ...(await parseCommand(script.source)), folder: script.folder });
    }
  }
  return lines;
}

/** A monorepo's runner may join a script's name to an option or a package: `--targets=a,b`, `web#a`, `web:a:production`. */
function namesIn(word: string): string[] {
  const [, ...afterPackage] = word.split(":");
  const aliased = aliases.find(([command]) => command.test(word))?.[1] ?? [];
  return [word, ...word.split(/[=,#]/), ...afterPackage.slice(0, 1), afterPackage.join(":"), ...aliased];
}

/** The folders that a command sends its runner to. */
export function runnerFolders(words: string[]): string[] {
  const args = runnerArguments(words).flatMap((word) => word.split(/(?<=^--\w+)=/));
  return args.filter((_, index) => /^(?:-C|--prefix|--cwd|--dir)$/.test(args[index - 1] ?? ""));
}

/** A runner may come after a wrapper, such as `env` or `timeout`. */
function runnerArguments(words: string[]): string[] {
  const runner = words.findIndex((word) => runners.test(basename(word)));
  return runner === -1 ? [] : words.slice(runner + 1);
}

function starts(word: string, { name }: Script): boolean {
  const group = /^(.+:)\*/.exec(word)?.[1];
  return ["", "pre", "post"].some((hook) => (group ? name.startsWith(hook + group) : name === hook + word));
}

async function scriptsUnder(top: string): Promise<Script[]> {
  const list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "*/package.json"];
  const folders = [top, ...(await gitList(top, list)).map((path) => join(top, dirname(path)))];
  return folders.flatMap(scriptsIn);
}

/** A runner cannot start a script from a file that is missing or broken, and says so itself. */
function scriptsIn(folder: string): Script[] {
  try {
    const { scripts } = JSON.parse(decodeText(readFileSync(join(folder, "package.json"))));
    return Object.entries(scripts).map(([name, source]) => ({ folder, name, source: String(source) }));
  } catch {
    return [];
  }
}
