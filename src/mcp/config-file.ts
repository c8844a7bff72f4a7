import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Node, type ParseError, parseTree, printParseErrorCode, stripComments } from "jsonc-parser";
import { invalid, is } from "../core/checks.ts";
import { decodeExactly } from "../core/encoding.ts";
import { messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { excessIn } from "../schemas/json-text.ts";
import { checkServerConfig, type McpServerConfig } from "./config.ts";
import { type Dialect, dialectOf, type Entry, urlOf } from "./dialects.ts";

const mostBytes = 32 * 1024 * 1024;

/**
 * Reads the servers that a file of Claude, Cursor, VS Code, Windsurf, Cline, Gemini CLI or opencode names.
 * It starts nothing.
 *
 * @example
 * for (const [name, config] of Object.entries(await readMcpConfig(".mcp.json"))) await host.connectMcp(name, config);
 */
export async function readMcpConfig(path: string): Promise<Record<string, McpServerConfig>> {
  is.task(path, "The path of the MCP configuration");
  try {
    const dialect = dialectOf(parse(await readText(path)), resolve(path));
    const servers = Object.entries(dialect.servers).flatMap(([name, given]) => {
      if (!isRecord(given)) throw new Error(`"${name}" must be an object with a "command" or a "url".`);
      const entry = dialect.restate(given, name);
      return isDisabled(entry) ? [] : [[name, configOf(entry, `"${name}"`, dialect)]];
    });
    return Object.fromEntries(servers);
  } catch (error) {
    throw invalid(`Cannot use the MCP configuration ${path}: ${messageOf(error)}`);
  }
}

async function readText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: mostBytes }));
  if (bytes.length > mostBytes) throw new Error(`it is larger than ${mostBytes} bytes.`);
  try {
    return decodeExactly(bytes);
  } catch {
    throw new Error("it is not UTF-8 text. Save it as UTF-8.");
  }
}

/** JSON as editors allow it, with comments and trailing commas. Errors give a place and no text, which may be secret. */
function parse(text: string): unknown {
  const lineAt = (offset: number): number => text.slice(0, offset).split(/\r\n?|\n/).length;
  const excess = excessIn(stripComments(text));
  if (excess) throw new Error(`it holds ${excess}.`);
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

function isDisabled(entry: Entry): boolean {
  return /^true$/i.test(String(entry.disabled)) || /^false$/i.test(String(entry.enabled));
}

/** Fields that only another client understands, such as `autoApprove`, are left behind. */
function configOf(entry: Entry, name: string, dialect: Dialect): McpServerConfig {
  if (entry.envFile) throw new Error(`${name} has an "envFile", which is not read. Name its variables in "env".`);
  const fill = (value: unknown): unknown => filled(value, name, dialect);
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
    perWorker: entry.perWorker,
  };
  const config = Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null));
  checkServerConfig(config, name);
  return config;
}

/** The value with its variables filled in, and with a bare port or flag as the text that a process gets. */
function filled(value: unknown, name: string, dialect: Dialect): unknown {
  if (Array.isArray(value)) return value.map((item) => filled(item, name, dialect));
  if (isRecord(value)) {
    const given = Object.entries(value).filter(([, item]) => item !== null);
    return Object.fromEntries(given.map(([key, item]) => [key, filled(item, name, dialect)]));
  }
  if (value === undefined || value === null) return value;
  try {
    return dialect.fill(String(value));
  } catch (error) {
    throw new Error(`${name} ${messageOf(error)}`);
  }
}
