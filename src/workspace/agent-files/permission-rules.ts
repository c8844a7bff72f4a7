import { invalid } from "../../core/checks.ts";
import type { CommandLimit } from "../../core/lifecycle.ts";
import { isListed, ourNames } from "../../core/tool-spellings.ts";
import { type Field, isTrue, type Value } from "./field.ts";
import { deniedWhole, isShell, type ToolLimit } from "./tool-lists.ts";
import { asPattern, deniedBy, isGrantable, isKnownTool, writingTools } from "./tool-names.ts";

interface Rule {
  action: string;
  resource: string;
  effect: Value | undefined;
}

const everything = /^(?:\*\*?|\*\*\/\*)$/;

/** Permissions of opencode that guard no tool of ours. */
const notTools = ["external_directory", "doom_loop"];

/** opencode's `permission`, `permissions` and map of `tools`: ordered rules, of which the last to match wins. */
export function permissionRules(field: Field): ToolLimit {
  const rules = rulesOf(field).filter(({ action }) => !notTools.includes(action));
  const named = new Set(rules.flatMap(({ action }) => ourNames(action)));
  const allowed = new Set<string>();
  const denied = new Set<string>();
  const partlyDenied: string[] = [];
  const notes: string[] = [];
  let othersDenied = false;

  for (const { action, resource, effect } of rules) {
    const own = ourNames(asPattern(action));
    // One permission covers both ways of writing, unless the file has a word for each.
    const writes = own.some((tool) => writingTools.includes(tool));
    const tools = writes ? writingTools.filter((tool) => own.includes(tool) || !named.has(tool)) : own;
    const allows = isAllowed(action, effect);
    // Some commands are allowed, so the shell stays. `commandLimit` says which.
    const isWhole = everything.test(resource) || (allows && isShell(action));
    if (!isWhole) {
      // The tools keep out of .env files anyway.
      const enforced = action === "read" && /(?:^|[*/])\.env(?:\.?\*)?$/.test(resource);
      if (allows || enforced || isShell(action)) continue;
      partlyDenied.push(...tools);
      notes.push(deniedWhole(action));
    } else if (action === "*") {
      othersDenied = !allows;
      allowed.clear();
    } else {
      for (const tool of tools) {
        (allows ? allowed : denied).add(tool);
        (allows ? denied : allowed).delete(tool);
      }
    }
    if (effect === "ask" && !allows) notes.push(`${action} is denied: Legate asks only before commands.`);
  }
  const only = othersDenied ? [...allowed].flatMap(withMcpNames).filter(isGrantable) : undefined;
  return { only, never: [...denied, ...partlyDenied].flatMap(withMcpNames), commands: commandLimit(rules), notes };
}

/** Commands need approval here. No other tool can be made to ask. */
function isAllowed(action: string, effect: Rule["effect"]): boolean {
  return effect === "allow" || isTrue(effect) || (effect === "ask" && isShell(action));
}

/** A denied pattern stays denied, even where a later rule makes an exception to it. */
function commandLimit(rules: Rule[]): CommandLimit {
  let limit: { only?: string[]; never: string[] } = { never: [] };
  for (const { action, resource, effect } of rules) {
    const allows = isAllowed(action, effect);
    // Only the shell's own rules open it again, as in `permissionRules`, and a wildcard can only close it.
    if (!isShell(action) && (allows || !isListed("run_command", deniedBy(action)))) continue;
    if (everything.test(resource)) limit = { only: allows ? undefined : [], never: [] };
    else if (allows) limit.only?.push(resource);
    else limit.never.push(resource.replaceAll("?", "*"));
  }
  return limit;
}

function rulesOf({ name, value }: Field): Rule[] {
  const unreadable = invalid(`${name} has an unknown form; write rules like "edit: deny"`);
  if (!value) return [];
  if (typeof value === "string") {
    if (!/^(?:allow|ask|deny)$/.test(value)) throw unreadable;
    return [{ action: "*", resource: "*", effect: value }];
  }
  if (Array.isArray(value)) {
    return value.map((rule) => {
      if (!(rule instanceof Map) || typeof rule.get("action") !== "string") throw unreadable;
      const resource = String(rule.get("resource") ?? "*");
      return { action: String(rule.get("action")), resource, effect: rule.get("effect") };
    });
  }
  return [...value].flatMap(([key, effects]) => {
    // A list here, as in `deny: [Bash]`, belongs to some other program's form.
    if (Array.isArray(effects) || !/^[\w*?.-]+$/.test(String(key)) || /^(?:allow|deny)/.test(String(key)))
      throw unreadable;
    const byResource = effects instanceof Map ? [...effects] : [["*", effects]];
    return byResource.map(([resource, effect]) => ({ action: String(key), resource: String(resource), effect }));
  });
}

/** opencode calls an MCP tool `server_tool`, and either part may hold more underscores. */
function withMcpNames(name: string): string[] {
  if (isKnownTool(name) || name.startsWith("mcp__") || name.length > 64) return [name];
  const joints = Array.from(
    name.matchAll(/_/g),
    ({ index }) => `mcp__${name.slice(0, index)}__${name.slice(index + 1)}`,
  );
  return [name, ...joints, ...(/[^_]\*$/.test(name) ? [`mcp__${name}`] : [])];
}
