import { createReadStream } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { invalid, is } from "../core/checks.ts";
import { messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { checkServerConfig, type McpServerConfig } from "./config.ts";

const mostBytes = 32 * 1024 * 1024;

type Entry = Record<string, unknown>;

/** Reads the servers that a file of Claude, Cursor, VS Code, Windsurf, Cline or Gemini CLI names. It starts nothing. */
export async function readMcpConfig(path: string): Promise<Record<string, McpServerConfig>> {
  is.task(path, "The path of the MCP configuration");
  try {
    const servers = Object.entries(serversIn(parse(await readText(path))));
    const enabled = servers.filter(([, entry]) => !isDisabled(entry));
    return Object.fromEntries(enabled.map(([name, entry]) => [name, configOf(entry, `"${name}"`, resolve(path))]));
  } catch (error) {
    throw invalid(`Cannot use the MCP configuration ${path}: ${messageOf(error)}`);
  }
}

async function readText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: mostBytes }));
  if (bytes.length > mostBytes) throw new Error(`it is larger than ${mostBytes} bytes.`);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not UTF-8 text. Save it as UTF-8.");
  }
}

/** JSON as editors allow it, with comments and trailing commas. Errors give a place and no text, which may be secret. */
function parse(text: string): unknown {
  const lineAt = (offset: number): number => text.slice(0, offset).split(/\r\n?|\n/).length;
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (first) {
    const problem = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
    const hint = /Escape|Unicode/.test(problem)
      ? "Write each \\ of a path as \\\\."
      : "Look for a missing comma or bracket, curly quotes, or a no-break space.";
    throw new Error(`line ${lineAt(first.offset)} is not JSON (${problem.toLowerCase()}). ${hint}`);
  }

  function read({ type, value, children = [] }: Node): unknown {
    if (type !== "object") return type === "array" ? children.map(read) : value;
    const fields = new Map<string, unknown>();
    for (const [key, field] of children.map((property) => property.children as [Node, Node])) {
      if (fields.has(key.value))
        throw new Error(`line ${lineAt(key.offset)} repeats "${key.value}". Keep one of them.`);
      fields.set(key.value, read(field));
    }
    return Object.fromEntries(fields);
  }
  return root && read(root);
}

function serversIn(file: unknown): Entry {
  if (isRecord(file)) {
    const servers = file.mcpServers ?? file.servers ?? (isRecord(file.mcp) ? file.mcp.servers : undefined);
    if (isRecord(servers)) return servers;
    // A plugin's file has the servers at its top.
    const entries = Object.values(file);
    if (entries.length > 0 && entries.every((entry) => isRecord(entry) && (entry.command ?? urlOf(entry)))) return file;
  }
  throw new Error('it has no "mcpServers" object. Write { "mcpServers": { "name": { "command": "…" } } }.');
}

function isDisabled(entry: unknown): boolean {
  return isRecord(entry) && (/^true$/i.test(String(entry.disabled)) || /^false$/i.test(String(entry.enabled)));
}

function urlOf(entry: Entry): unknown {
  return entry.url ?? entry.serverUrl ?? entry.httpUrl;
}

/** Fields that only another client understands, such as `autoApprove`, are left behind. */
function configOf(entry: unknown, name: string, path: string): McpServerConfig {
  if (!isRecord(entry)) throw new Error(`${name} must be an object with a "command" or a "url".`);
  if (entry.envFile) throw new Error(`${name} has an "envFile", which is not read. Name its variables in "env".`);
  const fill = (value: unknown): unknown => filled(value, name, path);
  const fillOne = (value: unknown): unknown =>
    typeof value === "string" ? (fill(value) as string).trim() || undefined : value;
  const url = fillOne(urlOf(entry));
  const place = url
    ? { url, headers: fill(entry.headers), type: (entry.type ?? entry.transport) === "sse" ? "sse" : undefined }
    : { args: fill(entry.args), env: fill(entry.env), cwd: fillOne(entry.cwd) };
  const fields = {
    command: fillOne(entry.command),
    ...place,
    timeoutMs: entry.timeoutMs,
    tools: entry.tools ?? entry.includeTools,
    excludeTools: entry.excludeTools ?? entry.disabledTools,
    needsApproval: entry.needsApproval,
  };
  const config = Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null));
  checkServerConfig(config, name);
  return config;
}

/** The value with its variables filled in, and with a bare port or flag as the text that a process gets. */
function filled(value: unknown, name: string, path: string): unknown {
  if (Array.isArray(value)) return value.map((item) => filled(item, name, path));
  if (isRecord(value)) {
    const given = Object.entries(value).filter(([, item]) => item !== null);
    return Object.fromEntries(given.map(([key, item]) => [key, filled(item, name, path)]));
  }
  if (value === undefined || value === null) return value;
  return String(value).replace(/\$\{((?:env:)?\w+|input:[^}]+)(?::-([^}]*))?\}/g, (whole, key: string, fallback) => {
    if (key.startsWith("input:"))
      throw new Error(`${name} uses ${whole}, which only an editor can ask for. Use \${VARIABLE} in its place.`);
    const found = editorVariables(path).get(key) ?? process.env[key.replace("env:", "")];
    const text = found || (fallback ?? found);
    if (text === undefined) throw new Error(`${name} uses ${whole}, which is not set. Set it in the environment.`);
    return text;
  });
}

function editorVariables(path: string): Map<string, string> {
  const folder = dirname(path);
  const workspaceFolder = /^\.(vscode|cursor)$/.test(basename(folder)) ? dirname(folder) : folder;
  return new Map(Object.entries({ workspaceFolder, userHome: homedir(), pathSeparator: sep }));
}
