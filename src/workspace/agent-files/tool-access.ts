import { invalid } from "../../core/checks.ts";
import type { CommandLimit } from "../../core/lifecycle.ts";
import { type Field, isFalse, meaningOf } from "./field.ts";
import { guardedByHooks } from "./hooks.ts";
import { permissionRules } from "./permission-rules.ts";
import { allowList, denyList, type ToolLimit } from "./tool-lists.ts";
import { changingTools, deniedBy, readingTools, withKin } from "./tool-names.ts";

export interface ToolAccess {
  tools?: string[];
  excludeTools?: string[];
  commands?: CommandLimit;
  readOnly?: boolean;
  notes: string[];
}

interface ToolList {
  field: Field;
  only: string[];
}

const readOnly: ToolLimit = { readOnly: true, never: changingTools };

/** Joins all that the fields say about tools. Each field can only take away from what the others leave. */
export function toolAccess(fields: Field[]): ToolAccess {
  const read = fields.map((field) => ({ field, ...limitOf(field) }));
  const lists = read.flatMap(({ field, only }) => (only ? { field, only } : []));
  const notes = read.flatMap((limit) => limit.notes ?? []);
  const excluded = new Set(
    read
      .flatMap((limit) => limit.never ?? [])
      .flatMap(deniedBy)
      .flatMap(withKin),
  );

  const description = fields.findIndex(({ name }) => meaningOf(name) === "description");
  // A list above the description cannot be a part of it, so doubtful lines need no hearing.
  const isSettled = lists.some(({ field }) => fields.indexOf(field) < description);
  const { asked, trusted } = weigh(isSettled ? lists.filter(({ field }) => !field.doubt) : lists);
  if (trusted?.length !== asked?.length) {
    notes.push("Tools are left out, as their line may be part of the description. Move it above the description.");
  }
  const tools = trusted?.filter((tool) => !excluded.has(tool));
  const hasShell = tools?.includes("run_command") ?? !excluded.has("run_command");
  const commands = hasShell && jointLimit(read.flatMap((limit) => limit.commands ?? []));
  if (!tools) refuseUnknownLimits(fields);
  return {
    ...(tools && { tools }),
    ...(excluded.size > 0 && { excludeTools: [...excluded] }),
    ...(commands && { commands }),
    ...(read.some((limit) => limit.readOnly) && { readOnly: true }),
    notes: [...new Set(notes)],
  };
}

/**
 * Of lists that may be dialogue, the surest says what is asked for. A tool that does more than read is trusted only
 * if a sure list names it and no other list leaves it out.
 */
function weigh(lists: ToolList[]): { asked?: string[]; trusted?: string[] } {
  const doubt = ([undefined, "beside-dialogue", "in-dialogue"] as const).find((level) =>
    lists.some(({ field }) => field.doubt === level),
  );
  if (lists.length === 0) return {};
  const asked = common(lists.filter(({ field }) => field.doubt === doubt));
  const agreed = new Set(common(lists));
  const trusts = (tool: string): boolean =>
    readingTools.includes(tool) ? doubt !== "in-dialogue" : !doubt && agreed.has(tool);
  return { asked, trusted: asked.filter(trusts) };
}

function jointLimit(limits: CommandLimit[]): CommandLimit | undefined {
  const lists = limits.flatMap(({ only }) => (only ? { only } : []));
  const never = limits.flatMap((limit) => limit.never ?? []);
  if (lists.length + never.length === 0) return undefined;
  return { ...(lists.length > 0 && { only: common(lists) }), ...(never.length > 0 && { never }) };
}

function common(lists: { only: readonly string[] }[]): string[] {
  const [first = [], ...others] = lists.map(({ only }) => new Set(only));
  return [...first].filter((tool) => others.every((list) => list.has(tool)));
}

function limitOf(field: Field): ToolLimit {
  switch (meaningOf(field.name)) {
    case "allow":
      return field.value instanceof Map ? permissionRules(field) : allowList(field);
    case "deny":
      return denyList(field);
    case "permission":
      return permissionRules(field);
    case "permissionMode":
      return /plan|read.?only/i.test(String(field.value)) ? readOnly : {};
    case "readOnly":
      return isFalse(field.value) ? {} : readOnly;
    case "hooks":
      return guardedByHooks(field.value);
    case "servers":
      return { notes: ["Its own MCP servers are not started. It can use those that the host is connected to."] };
    default:
      return {};
  }
}

/** An agent with no list has all of its caller's tools, so a limit that is not understood must stop the file. */
function refuseUnknownLimits(fields: Field[]): void {
  const mend = 'list the tools that the agent may have, like "tools: Read, Grep"';
  const unknown = fields.find(({ name }) => !meaningOf(name) && /tool|permission/i.test(name));
  if (unknown) throw invalid(`${unknown.name} is not a known field; ${mend}`);
}
