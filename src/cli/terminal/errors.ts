// The library's errors name its own options, which nobody can type on a command line.
import { safeText } from "./text.ts";

const flagOf: Record<string, string> = {
  maxCostUsd: "--max-cost",
  stallTimeoutMs: "--stall-timeout",
};

/** A sentence that names one of these options is advice on setting it, and gives way to ours. */
const adviceOn: [option: RegExp, advice: string][] = [
  [/\binputPrice\b/, "Give it with --price, as in --price 3/15, or in a --config file."],
  [/\bcontextWindow\b/, "Give the model's context length with --context-window, or in a --config file."],
  [/`providers` option/, "For any other chat-completions server, give --base-url."],
];

/** An error's message, safe to print and in the command line's terms. */
export function errorText(message: string): string {
  return safeText(message)
    .split(/(?<=\.) (?=[A-Z])/)
    .map((sentence) => adviceOn.find(([option]) => option.test(sentence))?.[1] ?? sentence)
    .join(" ")
    .replace(/\b\w+\b/g, (word) => (Object.hasOwn(flagOf, word) ? (flagOf[word] as string) : word));
}
