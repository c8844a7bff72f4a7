import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import { isRecord } from "../core/json.ts";

export type Entry = Record<string, unknown>;

/** What one client's configuration file means, where clients differ. */
export interface Dialect {
  servers: Entry;
  /** Fills in the variables of one value. */
  fill(text: string): string;
  /** A server's entry in the common spelling. */
  restate(entry: Entry, name: string): Entry;
}

export function dialectOf(file: unknown, path: string): Dialect {
  if (isRecord(file)) {
    const mcp = isRecord(file.mcp) ? file.mcp : {};
    const nested = isRecord(mcp.servers) ? mcp.servers : mcp;
    if (isRecord(file.mcpServers) && isGemini(file.mcpServers, mcp, path)) return gemini(file.mcpServers, mcp, path);
    if (isOpencode(nested, path)) return opencode(nested, file, path);
    const servers = file.mcpServers ?? file.servers ?? mcp.servers ?? (isBareList(file) ? file : undefined);
    if (isRecord(servers)) return { servers, fill: (text) => fill(text, braced, path), restate: (entry) => entry };
  }
  throw new Error('it has no "mcpServers" object. Write { "mcpServers": { "name": { "command": "…" } } }.');
}

export function urlOf(entry: Entry): unknown {
  return entry.httpUrl ?? entry.url ?? entry.serverUrl;
}

/** A plugin's file has the servers at its top. */
function isBareList(file: Entry): boolean {
  const entries = Object.values(file);
  return entries.length > 0 && entries.every((entry) => isRecord(entry) && (entry.command ?? urlOf(entry)));
}

function isGemini(servers: Entry, mcp: Entry, path: string): boolean {
  const isItsFile = /^(settings|gemini-extension)\.json$/.test(basename(path)) || basename(dirname(path)) === ".gemini";
  const hasItsFields = Object.values(servers).some(
    (entry) => isRecord(entry) && ("httpUrl" in entry || "trust" in entry),
  );
  return isItsFile || hasItsFields || "allowed" in mcp || "excluded" in mcp;
}

function gemini(servers: Entry, { allowed, excluded = [] }: Entry, path: string): Dialect {
  const has = (list: unknown, name: string): boolean =>
    [list].flat().some((entry) => String(entry).trim().toLowerCase() === name.toLowerCase());
  return {
    servers,
    fill: (text) => fill(text, bracedOrBare, path),
    restate: (entry, name) => ({
      timeoutMs: entry.timeout,
      ...entry,
      ...((has(excluded, name) || (allowed != null && !has(allowed, name))) && { disabled: true }),
    }),
  };
}

function isOpencode(servers: Entry, path: string): boolean {
  const hasItsForm = Object.values(servers).some(
    (entry) => isRecord(entry) && (Array.isArray(entry.command) || entry.type === "remote"),
  );
  return hasItsForm || /^opencode\.jsonc?$/.test(basename(path));
}

function opencode(servers: Entry, file: Entry, path: string): Dialect {
  const inFolder = (place: string): string => resolve(dirname(path), place.replace(/^~(?=\/)/, homedir()));
  return {
    servers,
    fill: (text) =>
      text.replace(/\{(env|file):([^}]+)\}/g, (whole, kind, name) =>
        kind === "env" ? required(process.env[name], whole) : readFileSync(inFolder(name), "utf8").trim(),
      ),
    restate(entry, name) {
      const [command, ...args] = [entry.command].flat();
      const cwd = typeof entry.cwd === "string" && !entry.cwd.startsWith("{") ? inFolder(entry.cwd) : entry.cwd;
      const started = { command, args: args.length > 0 ? args : undefined, env: entry.environment ?? entry.env, cwd };
      return { ...guardsOf(file, name), ...entry, ...started };
    },
  };
}

/** opencode guards a tool at the top of its file, under the name `server_tool`. The last rule to match wins. */
function guardsOf({ tools, permission, permissions }: Entry, server: string): Entry {
  const listed = [permissions].flat().filter(isRecord);
  const rules: [string, unknown][] = [
    ...[tools, permission].filter(isRecord).flatMap((map) => Object.entries(map)),
    ...listed.map(({ action, effect }): [string, unknown] => [String(action), effect]),
  ];
  const prefix = `${server}_`;
  const effects = new Map<string, unknown>();
  for (const [pattern, effect] of rules) {
    const coversAll = pattern.endsWith("*") && prefix.startsWith(pattern.slice(0, -1));
    if (coversAll) effects.clear();
    if (coversAll || pattern.startsWith(prefix)) effects.set(coversAll ? "*" : pattern.slice(prefix.length), effect);
  }
  const having = (...wanted: unknown[]): string[] | undefined => {
    const names = [...effects.keys()].filter((name) => wanted.includes(effects.get(name)));
    return names.length > 0 ? names : undefined;
  };
  const denied = having(false, "deny");
  const only = denied?.includes("*") ? (having(true, "allow", "ask") ?? []) : undefined;
  return { tools: only, excludeTools: denied?.filter((name) => name !== "*"), needsApproval: having("ask") };
}

const braced = /\$\{((?:env:)?\w+|input:[^}]+)(?::-([^}]*))?\}/g;
const bracedOrBare = new RegExp(`${braced.source}|\\$[A-Za-z_]\\w*`, "g");

function fill(text: string, variable: RegExp, path: string): string {
  return text.replace(variable, (whole, key: string | undefined, fallback: string | undefined) => {
    // A lower-case name that is not set is likelier a shell's own variable, or a part of a password.
    if (key === undefined)
      return process.env[whole.slice(1)] ?? (/[a-z]/.test(whole) ? whole : required(undefined, whole));
    if (key.startsWith("input:"))
      throw new Error(`uses ${whole}, which only an editor can ask for. Use \${VARIABLE} in its place.`);
    const found = editorVariables(path).get(key) ?? process.env[key.replace("env:", "")];
    return required(found || (fallback ?? found), whole);
  });
}

function required(value: string | undefined, written: string): string {
  if (value === undefined) throw new Error(`uses ${written}, which is not set. Set it in the environment.`);
  return value;
}

function editorVariables(path: string): Map<string, string> {
  const folder = dirname(path);
  const workspaceFolder = /^\.(vscode|cursor)$/.test(basename(folder)) ? dirname(folder) : folder;
  return new Map(Object.entries({ workspaceFolder, userHome: homedir(), pathSeparator: sep }));
}
