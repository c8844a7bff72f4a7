import { basename } from "node:path";
import type { Command, SyntaxNode } from "unbash";

/** What a command line would run, as far as its text shows. */
export interface ParsedCommand {
  /** The words of every simple command in it, however deeply that is nested. */
  commands: string[][];
  /** The files that it sends output to. */
  outputs: string[];
  /** Whether it holds only programs with literal arguments: nothing substituted, redirected, assigned or compound. */
  isLiteral: boolean;
}

const literalNodes = new Set<SyntaxNode["type"]>([
  ...(["Script", "Statement", "AndOr", "Pipeline", "Command"] as const),
  ...(["Word", "Literal", "Glob", "SingleQuoted", "DoubleQuoted"] as const),
]);
const shells = /^(?:(?:ba|da|z|k)?sh|eval)$/;
const deepestShell = 4;

export async function parseCommand(source: string, depth = 0): Promise<ParsedCommand> {
  const { parse, forEachChild } = await import("unbash");
  const commands: string[][] = [];
  const outputs: string[] = [];
  // cmd.exe reads these differently from bash, even between quotes.
  let isLiteral = process.platform !== "win32" || !/[&|<>^%\n]/.test(source);
  const nodes: SyntaxNode[] = [parse(source)];
  for (const node of nodes) {
    // Errors always go where the output goes, so this redirects nothing.
    if (node.type === "Redirect" && source.slice(node.pos, node.end) === "2>&1") continue;
    if (node.type === "Redirect" && node.operator.includes(">") && node.target) outputs.push(node.target.value);
    const isUnsure = (node.type === "Script" && node.errors?.length) || (node.type === "Statement" && node.background);
    if (isUnsure || !literalNodes.has(node.type)) isLiteral = false;
    if (node.type === "Command" && node.name) commands.push(wordsOf(node));
    forEachChild(node, (child) => nodes.push(child));
  }
  const scripts = depth < deepestShell ? commands.flatMap(scriptsIn) : [];
  for (const script of scripts) {
    const inner = await parseCommand(script, depth + 1);
    commands.push(...inner.commands);
    outputs.push(...inner.outputs);
  }
  return { commands, outputs, isLiteral };
}

function wordsOf({ name, args }: Command): string[] {
  return [name?.value ?? "", ...args.map((word) => (word.type === "Word" ? word.value : word.text))];
}

/** The text that a command hands to another shell, as in `sh -c "…"`. */
function scriptsIn(words: string[]): string[] {
  const shell = words.findIndex((word) => shells.test(basename(word)));
  return shell === -1 ? [] : words.slice(shell + 1).filter((word) => /[\s;&|]/.test(word));
}

/** The words of a command line that is one program with literal arguments. Only such a line can be allowed by a rule. */
export function plainWords({ commands, isLiteral }: ParsedCommand): string[] | undefined {
  return isLiteral && commands.length === 1 ? commands[0] : undefined;
}

const writers = /^(?:rm|mv|touch|tee|chmod|truncate)$/;
const copiers = /^(?:cp|ln)$/;

/** The words that name what a line will change, where its text shows that. A script may change anything. */
export function targetsOf({ commands, outputs }: ParsedCommand): string[] {
  const targets = commands.flatMap((words) => {
    const [program = "", ...args] = words[0] === "git" ? words.slice(1) : words;
    const editsInPlace = program === "sed" && args.some((word) => /^(?:-[a-zA-Z]*i|--in-place)/.test(word));
    return writers.test(program) || editsInPlace ? args : copiers.test(program) ? args.slice(-1) : [];
  });
  return [...outputs, ...targets].map((word) => word.replace(/(?<=.)\/$/, ""));
}

const readers = /^(?:cd|cat|head|tail|wc|ls|pwd|echo|grep|rg|find|stat|du|diff|which)$/;
const gitReaders = /^(?:status|diff|log|show|blame|grep|ls-files|rev-parse|shortlog)$/;
const writingOptions = /^(?:--(?:output|pre|open|hostname-bin)|-O|-(?:delete|exec|ok|fprint|fls))/;

/** Whether the line is known to change no file. This saves a worktree, and never an approval. */
export function onlyReads({ commands, isLiteral }: ParsedCommand): boolean {
  const reads = ([program = "", ...args]: string[]): boolean =>
    (program === "git" ? gitReaders.test(args.find((word) => word !== "--no-pager") ?? "") : readers.test(program)) &&
    !args.some((word) => writingOptions.test(word));
  return isLiteral && commands.every(reads);
}
