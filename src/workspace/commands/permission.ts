import { LegateError } from "../../core/errors.ts";
import type { ToolContext } from "../../core/tool.ts";
import type { Boundary } from "../access/boundary.ts";
import { runsOf } from "../isolation/checkouts.ts";
import { covers, forbiddingRule } from "./rules.ts";
import type { ParsedCommand } from "./shell-syntax.ts";

export interface CommandRules {
  /** Commands that run without approval, such as `npm test*`. */
  allow?: readonly string[];
  /** Commands that never run, even as a part of another. */
  deny?: readonly string[];
}

/** Throws if a rule of the program, of a project's settings or of the calling agents forbids the command. */
export async function refuseForbidden(
  boundary: Boundary,
  { deny = [] }: CommandRules,
  parsed: ParsedCommand,
  context: ToolContext,
): Promise<void> {
  const limits = (await runsOf(context)).flatMap(({ commands }) => commands ?? []);
  const denied = [
    deny,
    ...(await boundary.denials()).map(({ commands }) => commands),
    ...limits.map(({ never }) => never ?? []),
  ];
  const rule = await forbiddingRule(denied.flat(), parsed);
  if (rule) throw new LegateError("denied", `The rule "${rule}" forbids this command. Do not try it another way.`);
  for (const { only } of limits) {
    if (!only || (await covers(only, parsed))) continue;
    throw new LegateError("not-allowed", `You may run only ${only.join(", ") || "nothing"}: ${plainly}.`);
  }
}

export const plainly = "one at a time, with no pipe, redirection or variable";

/** A rule does not cover a command that the settings want asked about, or that names a file which is off limits. */
export async function isAllowed(
  boundary: Boundary,
  { allow = [] }: CommandRules,
  parsed: ParsedCommand,
  context: ToolContext,
): Promise<boolean> {
  if (!(await covers(allow, parsed))) return false;
  const asked = (await boundary.denials()).flatMap(({ askedCommands }) => askedCommands);
  if (await forbiddingRule(asked, parsed)) return false;
  return !(await boundary.closesAny(parsed.commands.flat(), context));
}

/** Keeps the two slips that would take a command out of its worktree. */
export function refuseEscape(command: string, { commands }: ParsedCommand, top: string): void {
  // In src/app or /apple, /app is only a part of another path.
  const namesTop = /(?<![\w./-])\0(?![\w.-])/.test(command.replaceAll(top, "\0"));
  if (namesTop) {
    throw new LegateError(
      "not-allowed",
      `You work in your own copy of ${top}, where commands start. Use relative paths.`,
    );
  }
  const stashes = commands.some(
    ([program, first, second = ""]) => program === "git" && first === "stash" && !/^(?:list|show)$/.test(second),
  );
  if (stashes) {
    throw new LegateError(
      "not-allowed",
      "The stash is the user's. Use git diff > a file, git checkout and git apply instead.",
    );
  }
}
