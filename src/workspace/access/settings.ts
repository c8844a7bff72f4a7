import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { invalid } from "../../core/checks.ts";
import { decodeText } from "../../core/encoding.ts";
import { messageOf } from "../../core/errors.ts";
import { isRecord } from "../../core/json.ts";
import { stampOf } from "../files/stamp.ts";
import { workspaceLimits } from "../limits.ts";
import { projectFolders } from "./real-path.ts";

/** What one settings file of another coding agent forbids. What it allows is never read, since anyone may have written it. */
export interface Denials {
  /** The file, for the words of a refusal. */
  source: string;
  /** The folder that its paths start from. */
  folder: string;
  /** Paths, in the syntax of .gitignore. */
  read: string[];
  write: string[];
  /** Command patterns. */
  commands: string[];
  /** Commands that need approval even where a rule allows them. */
  askedCommands: string[];
}

type Rules = Partial<Omit<Denials, "source" | "folder">>;

const lineBreak = /\r\n?|\n/;
const ruleFiles = [".claude/settings.json", ".claude/settings.local.json", ".cursor/cli.json"];
const opencodeFiles = ["opencode.json", "opencode.jsonc"];
const ignoreFiles = [
  "agentignore",
  "aiexclude",
  "aiignore",
  "claudeignore",
  "codeiumignore",
  "cursorignore",
  "geminiignore",
].map((name) => `.${name}`);

/** The names, within any folder of a project, of the files that can deny something. */
export const settingsFiles = [...ruleFiles, ...opencodeFiles, ...ignoreFiles];

/** Reads the settings that bind a folder, and reads a file again as soon as it has changed. */
export class Settings {
  readonly #known = new Map<string, { stamp: string; denials: Promise<Denials> }>();

  denials(root: string): Promise<Denials[]> {
    const files = projectFolders(root).flatMap((folder) => settingsFiles.map((name) => [join(folder, name), folder]));
    files.push([join(homedir(), ".claude/settings.json"), root]);
    return Promise.all(files.flatMap(([path = "", folder = ""]) => this.#read(path, folder) ?? []));
  }

  #read(path: string, folder: string): Promise<Denials> | undefined {
    const stamp = stampAt(path);
    if (!stamp) return undefined;
    const key = `${path}\0${folder}`;
    if (this.#known.get(key)?.stamp !== stamp) this.#known.set(key, { stamp, denials: readDenials(path, folder) });
    return this.#known.get(key)?.denials;
  }
}

/** Every tool call looks for each file, and most are missing, which costs least when it is asked synchronously. */
function stampAt(path: string): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? stampOf(stats) : undefined;
  } catch {
    // A folder on the way is closed, or is a file.
    return undefined;
  }
}

async function readDenials(source: string, folder: string): Promise<Denials> {
  const rules = await rulesIn(source).catch((error) => refuseUnreadable(source, error));
  return { source, folder, read: [], write: [], commands: [], askedCommands: [], ...rules };
}

/** The ignore files that lie in one folder, with their patterns. */
export function ignoreFilesIn(folder: string): { source: string; patterns: string[] }[] {
  const sources = ignoreFiles.map((name) => join(folder, name)).filter(stampAt);
  return sources.map((source) => {
    try {
      return { source, patterns: textOf(source).split(lineBreak) };
    } catch (error) {
      return refuseUnreadable(source, error);
    }
  });
}

function refuseUnreadable(source: string, error: unknown): never {
  throw invalid(`Cannot tell what ${source} denies: ${messageOf(error)}. Ask the user to mend it.`);
}

function textOf(path: string): string {
  if (statSync(path).size > workspaceLimits.settingsBytes) {
    throw new Error(`it is over ${workspaceLimits.settingsBytes} bytes`);
  }
  return decodeText(readFileSync(path));
}

async function rulesIn(path: string): Promise<Rules> {
  const text = textOf(path);
  if (!/\.jsonc?$/.test(path)) return { read: text.split(lineBreak) };
  const { parse, printParseErrorCode } = await import("jsonc-parser");
  const errors: Parameters<typeof parse>[1] = [];
  const json = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0]) throw new Error(`${printParseErrorCode(errors[0].error)} at character ${errors[0].offset + 1}`);
  return opencodeFiles.includes(basename(path)) ? opencodeRules(json?.permission) : bracketRules(json?.permissions);
}

/** The form of Claude Code and Cursor: `{ deny: ["Read(./secrets/**)", "Bash(git push:*)"] }`. */
function bracketRules(permissions: { deny?: unknown; ask?: unknown } | undefined): Rules {
  const named = (rules: unknown, tools: RegExp): string[] =>
    [rules].flat().flatMap((rule) => {
      const [, tool = "", pattern] = /^(\w+)\s*(?:\((.*)\))?$/s.exec(String(rule).trim()) ?? [];
      if (!tools.test(tool)) return [];
      // Cursor names only the program.
      return tool === "Shell" && pattern ? `${pattern.replace(/:.*/, "")} *` : pattern?.trim() || "*";
    });
  const { deny, ask } = permissions ?? {};
  // The file tools cannot ask, so what needs asking is closed to them.
  const guarded = [deny, ask].flat();
  return {
    read: named(guarded, /^Read$/),
    write: [...named(deny, /^(?:Edit|MultiEdit|Write)$/), ...named(ask, /^(?:Edit|Write)$/).filter(isNarrow)],
    commands: named(deny, /^(?:Bash|Shell)$/),
    askedCommands: named(ask, /^Bash$/),
  };
}

/** Asking before every edit is a habit of that other program, and `write: true` has answered it. */
function isNarrow(pattern: string): boolean {
  return /[^*/.]/.test(pattern);
}

/** opencode's form: `{ read: { "secrets/*": "deny" } }`. As in .gitignore, the last rule to match wins. */
function opencodeRules(permission: Record<string, unknown> | undefined): Rules {
  const rulesOf = (value: unknown): [string, unknown][] => Object.entries(isRecord(value) ? value : { "*": value });
  const paths = (value: unknown): string[] =>
    rulesOf(value).map(([pattern, effect]) => (effect === "deny" ? pattern : `!${pattern}`));
  const commands = rulesOf(permission?.bash);
  const denied = commands.filter(([, effect]) => effect === "deny").map(([pattern]) => pattern);
  // Exceptions to a denial of everything are left to the approver.
  const hasExceptions = denied.length < commands.length;
  return {
    read: paths(permission?.read),
    write: paths(permission?.edit),
    commands: denied.filter((pattern) => pattern !== "*" || !hasExceptions),
  };
}
