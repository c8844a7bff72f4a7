import { basename } from "node:path";
import { type ParsedCommand, parseCommand, plainWords } from "./shell-syntax.ts";

/** Programs that run the command which follows them. */
const wrappers =
  /^(?:env|sudo|doas|nohup|nice|time|timeout|xargs|command|builtin|exec|eval|stdbuf|setsid|watch|npx|find)$/;
/** Programs whose first argument says what they will do, and the arguments after which the second one says it. */
const needsAName = /^(?:run|run-script|exec|compose)$/;
const withSubcommands = /^(?:git|npm|pnpm|yarn|bun|npx|cargo|go|make|dotnet|mvn|gradle|uv|poetry|docker|kubectl|gh)$/;

/**
 * Whether one of the rules allows a command. In a rule, `*` stands for any text, and a closing ` *` or `:*` also for
 * none. No rule covers a command that is chained, piped, substituted or redirected.
 *
 * @example
 * await rulesCover(["npm test*"], "npm test -- --run"); // true
 * await rulesCover(["npm test*"], "npm test && rm -r src"); // false
 */
export async function rulesCover(rules: readonly string[], command: string): Promise<boolean> {
  return covers(rules, await parseCommand(command));
}

export async function covers(rules: readonly string[], parsed: ParsedCommand): Promise<boolean> {
  const words = plainWords(parsed);
  return !!words && (await firstMatch(rules, [words])) !== undefined;
}

/** The rule that forbids any part of a command line, if one does. */
export function forbiddingRule(rules: readonly string[], { commands }: ParsedCommand): Promise<string | undefined> {
  return firstMatch(rules, rules.length > 0 ? commands.flatMap(readingsOf) : []);
}

/**
 * A rule to offer for "always allow this", or `undefined` if no rule can cover the command. It is the command itself,
 * or `npm test *` and the like for a program whose first words say what it does.
 */
export async function ruleFor(command: string): Promise<string | undefined> {
  const words = plainWords(await parseCommand(command));
  if (!words) return undefined;
  const named = words.slice(0, needsAName.test(words[1] ?? "") ? 3 : 2);
  const isNamed = withSubcommands.test(words[0] ?? "") && named.slice(1).every((word) => /^\w[\w:.-]*$/.test(word));
  if (isNamed && named.length > 1 && !needsAName.test(named.at(-1) ?? "")) return `${named.join(" ")} *`;
  // A star would become a wildcard, and allow more than was shown.
  return command.includes("*") ? undefined : command.trim();
}

/** A denial should hold however the program is reached: by its path, through a wrapper, or past options as in `git -C a push`. */
function readingsOf(words: string[]): string[][] {
  const program = basename(words[0] ?? "");
  const args = words.slice(1);
  const tails = args.slice(0, 32).map((_, index) => args.slice(index));
  const wrapped = wrappers.test(program) ? tails.map(([name = "", ...rest]) => [basename(name), ...rest]) : [];
  const pastOptions = args[0]?.startsWith("-") ? tails.map((tail) => [program, ...tail]) : [];
  return [words, [program, ...args], ...wrapped, ...pastOptions];
}

async function firstMatch(rules: readonly string[], commands: string[][]): Promise<string | undefined> {
  // Words are joined by a character that none can hold, so that "npm test" in quotes is not npm and test.
  const lines = commands.map((words) => words.join("\0"));
  for (const rule of rules) {
    const written = rule.trim().replace(/:\*$/, " *");
    const { commands: parts } = await parseCommand(written, Infinity);
    const pattern = (parts.length === 1 ? (parts[0] ?? []) : written.split(/\s+/)).join("\0");
    const patterns = [pattern, pattern.replace(/\0\*$/, "")];
    if (lines.some((line) => patterns.some((one) => fitsPattern(one, line)))) return rule;
  }
  return undefined;
}

function fitsPattern(pattern: string, line: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined || !line.startsWith(first)) return line === pattern;
  let position = first.length;
  for (const part of middle) {
    const found = line.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return line.slice(position).endsWith(last);
}
