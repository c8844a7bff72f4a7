import { invalid } from "../../core/checks.ts";
import { messageOf } from "../../core/errors.ts";
import type { ToolDescription } from "../../core/model.ts";
import type { ToolAccess } from "../../core/run.ts";
import type { Checked, CompiledSchema, JsonSchema, Schema } from "../../core/schema.ts";
import type { ToolDefinition, ToolInput, ToolLifecycle } from "../../core/tool.ts";
import { fieldHints } from "../../core/wording.ts";
import type { Sequence } from "../../loop/run.ts";
import { compileSchema } from "../../schemas/compile.ts";
import type { Caller } from "../base/caller.ts";

/** A tool of the runtime's own. Its waits end promptly on abort. */
export interface BuiltInTool
  extends Pick<ToolDefinition, "needsApproval">,
    Pick<ToolDefinition, "ordered">,
    Pick<Sequence, "leads" | "follows"> {
  description: string;
  inputSchema: Schema;
  run(input: ToolInput<Schema>, caller: Caller): Promise<unknown>;
  /** At this depth it is no longer offered. */
  maxDepth?: number;
  /** False for one that must not simply run again after a crash. */
  repeatable?: false;
  /** Whether its calls are exempt from waste detection. */
  bookkeeping?: boolean;
  /** Whether it bounds its own results, which are then never banked. */
  bounded?: boolean;
  /** Whether a call may leave the model with a handle that it can do something with. */
  givesHandles?: boolean;
  /** Offered unasked to a run with any other tool, or with one that can give it a handle. */
  companion?: "any-tool" | "handles" | "on-request";
  /** Whether a worker that merely inherits it is spared its description. */
  rarelyForWorkers?: boolean;
  /** Whether a call may pass on files by their ids, in `files`. */
  takesFiles?: boolean;
  /** For a tool that is filed under a private key, and offered only to runs that list that key. */
  offeredAs?: string;
  /** What to show a run that is offered these tools, in place of the description and schema above. */
  tailor?(offered: readonly string[], access: ToolAccess): Partial<ToolDescription>;
}

export type Tool = ToolDefinition | BuiltInTool;

export function isBuiltIn(tool: Tool): tool is BuiltInTool {
  return "run" in tool && !("execute" in tool);
}

/** The tools that one run is offered. */
export interface Toolbox {
  descriptions: readonly ToolDescription[];
  tools: ReadonlyMap<string, { tool: Tool; schema: CompiledSchema; sequence: Sequence | undefined }>;
  lifecycles: readonly ToolLifecycle[];
  /** Those of the tools that it is shown, which add to its system prompt. */
  shownLifecycles: readonly ToolLifecycle[];
}

/** The key under which a checked input has the ids of the files that its call passes on. */
export const passedFiles = "legate:files";

/** What the AI SDK's tools may have that ours do not. */
interface AiSdkFields {
  type?: string;
  id?: string;
  args?: Record<string, unknown>;
  description?: string | ((options: { context: object }) => string);
}

export async function assemble(offered: [string, Tool][], access: ToolAccess): Promise<Toolbox> {
  const names = offered.map(([name]) => name);
  // Runs that can have no file are not told how to pass one on.
  const mayHaveFiles = access.hasFiles || offered.some(([, tool]) => "toModelOutput" in tool);
  const tools = new Map<string, { tool: Tool; schema: CompiledSchema; sequence: Sequence | undefined }>();
  const descriptions: ToolDescription[] = [];
  for (const [name, tool] of offered) {
    const own = await inputSchemaOf(name, tool);
    const { type, id, args = {}, description = "" } = tool as AiSdkFields;
    const shown: ToolDescription = {
      name,
      description: typeof description === "function" ? description({ context: {} }) : description,
      parameters: own.json,
      ...(isBuiltIn(tool) && tool.tailor?.(names, access)),
    };
    if (type?.startsWith("provider") && id) shown.hosted = { id, args };
    const takesFiles = isBuiltIn(tool) && tool.takesFiles;
    if (takesFiles && mayHaveFiles) shown.parameters = withFilesField(shown.parameters);
    if (!(access.inherits && isBuiltIn(tool) && tool.rarelyForWorkers)) descriptions.push(shown);
    // A tool with no code of its own is one that the provider runs.
    if (isBuiltIn(tool) || typeof tool.execute === "function")
      tools.set(name, { tool, schema: takesFiles ? withFiles(own) : own, sequence: sequenceOf(tool) });
  }
  const lifecycles = lifecyclesOf(offered.map(([, tool]) => tool));
  return { descriptions, tools, lifecycles, shownLifecycles: lifecycles };
}

function withFilesField(schema: JsonSchema): JsonSchema {
  const files = { type: "array", items: { type: "string" }, description: fieldHints.files };
  const own = schema.properties as Record<string, unknown> | undefined;
  return { ...schema, properties: { ...own, files: own?.files ?? files } };
}

/** Lets `files` pass beside whatever a schema checks, unless it has a field of that name itself. */
function withFiles(schema: CompiledSchema): CompiledSchema {
  if ((schema.json.properties as { files?: unknown } | undefined)?.files) return schema;
  const checkBeside = async ({ files, ...rest }: { files: unknown }): Promise<Checked> => {
    const checked = await schema.check(rest);
    return checked.ok
      ? { ok: true, value: { ...(checked.value as object), [passedFiles]: [files ?? []].flat().map(String) } }
      : checked;
  };
  return {
    ...schema,
    check: (value) => ("files" in Object(value) ? checkBeside(value as { files: unknown }) : schema.check(value)),
  };
}

export function lifecyclesOf(tools: readonly Tool[]): ToolLifecycle[] {
  return [...new Set(tools.flatMap((tool) => (!isBuiltIn(tool) && tool.lifecycle) || []))];
}

function sequenceOf(tool: Tool): Sequence | undefined {
  const { leads, follows, ordered: alone, needsApproval } = tool as Partial<BuiltInTool & ToolDefinition>;
  return leads || follows || alone || needsApproval ? { leads, follows, alone, asks: !!needsApproval } : undefined;
}

export async function inputSchemaOf(name: string, tool: Tool): Promise<CompiledSchema> {
  const schema = await compileSchema(tool.inputSchema).catch((error) => {
    throw invalid(`The inputSchema of "${name}": ${messageOf(error)}`);
  });
  const { type = "object" } = schema.json;
  if (type !== "object") throw invalid(`The inputSchema of "${name}" must describe an object, as providers require.`);
  return schema;
}
