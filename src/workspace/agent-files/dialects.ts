import { parse, TomlError } from "smol-toml";
import { invalid } from "../../core/checks.ts";
import { type Field, meaningOf, type Value } from "./field.ts";
import { type AgentText, parseAgentText } from "./front-matter.ts";

/** Reads an agent file of any program, and restates its tools in Claude Code's words. Its path tells whose it is. */
export function readAgentText(text: string, path: string): AgentText {
  if (/\.toml$/i.test(path)) return codexAgent(text);
  const { fields, body } = parseAgentText(text);
  const isCopilot = /\.(?:github|copilot)[/\\]agents[/\\]|\.agent\.md$/i.test(path);
  const isGemini =
    /\.gemini[/\\]/.test(path) || fields.some(({ name }) => /^(?:kind|max_turns|timeout_mins)$/.test(name));
  const restate = isCopilot ? fromCopilot : isGemini && fromGemini;
  return { fields: restate ? fields.map((field) => withTools(field, restate)) : fields, body };
}

function codexAgent(text: string): AgentText {
  let file: Record<string, unknown>;
  try {
    file = parse(text);
  } catch (error) {
    throw error instanceof TomlError ? invalid(`line ${error.line} is not valid TOML`) : error;
  }
  const body = file.developer_instructions;
  if (typeof body !== "string") throw invalid("it has no developer_instructions, as an agent of Codex must");
  const names = ["name", "description", "model", "sandbox_mode", "default_permissions", "mcp_servers"];
  const fields = names.flatMap((name) => {
    const value = file[name];
    return value === undefined ? [] : { name, value: typeof value === "string" ? value : new Map() };
  });
  return { fields, body: body.replaceAll("\r\n", "\n").trim() };
}

/** Only an item that is one plain name is restated, so a sentence or a pattern in brackets stays as it is. */
function withTools(field: Field, restate: (name: string) => string): Field {
  if (meaningOf(field.name) !== "allow" && meaningOf(field.name) !== "deny") return field;
  const restated = (value: Value): Value => {
    if (Array.isArray(value)) return value.map(restated);
    if (typeof value !== "string" || value.includes("(")) return value;
    return value.replace(/(?<=^|,)\s*([\w./*-]+)\s*(?=,|$)/g, (_, name) => restate(name));
  };
  return { ...field, value: restated(field.value) };
}

function spellings(groups: Record<string, string>): Map<string, string> {
  return new Map(Object.entries(groups).flatMap(([ours, theirs]) => theirs.split(" ").map((name) => [name, ours])));
}

/** Words such as `search` may be a host's own tools in any other file. */
const copilot = spellings({
  Bash: "execute powershell runcommands runinterminal",
  Read: "view readfile",
  "Edit,Write": "edit editfiles",
  Write: "createfile",
  "Grep,Glob": "search codebase",
  Grep: "textsearch",
  Glob: "filesearch listdirectory",
  show_diff: "changes",
  Task: "custom-agent runsubagent",
  TodoWrite: "todo todos",
});

/** `search/codebase` is one tool of a built-in set, and `github/get_issue` one of an MCP server. */
function fromCopilot(name: string): string {
  const [, set, tool = name] = /^(.+)\/([^/]+)$/.exec(name) ?? [];
  if (!set) return copilot.get(name.toLowerCase()) ?? name;
  if (!/^(?:read|edit|search|execute|agent|runcommands)$/i.test(set))
    return `mcp__${set.replace(/[^\w-]/g, "_")}__${tool}`;
  return tool === "*" ? fromCopilot(set) : (copilot.get(tool.toLowerCase()) ?? name);
}

const gemini = spellings({
  Bash: "run_shell_command",
  Read: "read_many_files",
  Grep: "grep_search search_file_content",
  Glob: "list_directory",
  Edit: "replace",
  TodoWrite: "write_todos",
});

/** Gemini CLI calls an MCP tool `mcp_server_tool`, and wants no underscore in a server's name. */
function fromGemini(name: string): string {
  return (
    gemini.get(name) ?? name.replace(/^mcp_(?!_)(?:([^_]+)_)?/, (_, server) => (server ? `mcp__${server}__` : "mcp__"))
  );
}
