import type { Tool } from "@modelcontextprotocol/client";
import { onAbort } from "../../core/abort.ts";
import { invalid, is } from "../../core/checks.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import { isRecord } from "../../core/json.ts";
import type { JsonSchema } from "../../core/schema.ts";
import type { ToolDefinition, ToolSet } from "../../core/tool.ts";
import { isListed } from "../../core/tool-spellings.ts";
import type { HostNode } from "../../runs/base/node.ts";
import { type Catalog, inputSchemaOf } from "../../runs/bindings/catalog.ts";
import { checkServerConfig, type McpConnection, type McpServerConfig } from "../config.ts";
import { Link } from "./link.ts";
import { listServerTools, type ServerTool } from "./listing.ts";
import { hostNames, prefixOf } from "./names.ts";
import { toolValueOf } from "./results.ts";

/** For each host, its servers' names by the prefix of their tools. */
const connected = new WeakMap<HostNode, Map<string, string>>();

/** Connects to a server and registers its tools. The connection lasts until the host is disposed. */
export async function connectMcp(
  node: HostNode,
  catalog: Catalog,
  name: string,
  config: McpServerConfig,
): Promise<McpConnection> {
  is.key(name, "An MCP server's name");
  checkServerConfig(config, `MCP server "${name}"`);
  node.assertOpen();
  const prefix = prefixOf(name);
  const servers = connected.get(node) ?? new Map<string, string>();
  if (servers.has(prefix))
    throw invalid(`The MCP server "${servers.get(prefix)}" has the tools ${prefix}*. Give this one another name.`);
  connected.set(node, servers.set(prefix, name));

  const link = new Link(name, config);
  const unwatch = onAbort(node.lifetime.signal, () => node.tasks.own(link.close()));
  node.waits.hold();
  try {
    const listed = await link.use(listServerTools);
    checkNamed(listed, name, config);
    const connection = await register(catalog, prefix, listed, link, config);
    for (const { name: tool, reason } of connection.skipped)
      node.listeners.warn(`The tool "${tool}" of the MCP server "${name}" is left out. ${reason}`);
    return connection;
  } catch (error) {
    unwatch();
    await link.close();
    servers.delete(prefix);
    node.assertOpen();
    throw LegateError.is(error) ? error : new LegateError("failed", messageOf(error));
  } finally {
    node.waits.unhold();
  }
}

/** A misspelt name would leave a tool unguarded. */
function checkNamed(listed: ServerTool[], server: string, { needsApproval }: McpServerConfig): void {
  const names = listed.map(({ name }) => name);
  const guarded = typeof needsApproval === "object" ? needsApproval : [];
  const unknown = guarded.find((entry) => !names.some((name) => isListed(name, [entry])));
  if (unknown)
    throw invalid(`needsApproval names "${unknown}", but the MCP server "${server}" has: ${names.join(", ")}.`);
}

async function register(
  catalog: Catalog,
  prefix: string,
  listed: ServerTool[],
  link: Link,
  config: McpServerConfig,
): Promise<McpConnection> {
  const { tools: wanted = ["*"], excludeTools = [] } = config;
  const names = hostNames(
    prefix,
    listed.map(({ name }) => name),
    (name) => catalog.get(name) !== undefined,
  );
  const tools: ToolSet = {};
  const skipped: McpConnection["skipped"] = [];
  for (const tool of listed.filter(({ name }) => isListed(name, wanted) && !isListed(name, excludeTools))) {
    try {
      if (tool.execution?.taskSupport === "required") throw new Error("It can only be run as an MCP task.");
      const definition = definitionOf(tool, link, config);
      // Found later, an unusable schema would fail every turn that is offered the tool.
      await inputSchemaOf(tool.name, definition);
      tools[names.get(tool.name) as string] = definition;
    } catch (error) {
      skipped.push({ name: tool.name, reason: messageOf(error) });
    }
  }
  catalog.add(tools);
  return { tools: Object.keys(tools), skipped };
}

function definitionOf(tool: ServerTool, link: Link, { needsApproval }: McpServerConfig): ToolDefinition {
  const { name, annotations } = tool;
  const given = (tool.inputSchema ?? {}) as JsonSchema;
  const inputSchema = isRecord(given) && !given.$ref ? { type: "object", ...given } : given;
  // With no output schema: a result that breaks its own is still worth reading, and the call has had its effect.
  const called = { name, inputSchema } as Tool;
  const readOnly = annotations?.readOnlyHint === true;
  return {
    description: tool.description || tool.title || name,
    inputSchema,
    readOnly,
    ordered: !readOnly,
    timeoutMs: link.longestCallMs,
    idempotent: readOnly || annotations?.idempotentHint === true,
    needsApproval: typeof needsApproval === "object" ? isListed(name, needsApproval) : needsApproval,
    execute: async (input, { abortSignal }) => toolValueOf(await link.call(called, input, abortSignal)),
  };
}
