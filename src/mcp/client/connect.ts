import { onAbort } from "../../core/abort.ts";
import { invalid, is } from "../../core/checks.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import type { HostNode } from "../../runs/base/node.ts";
import type { Catalog } from "../../runs/bindings/catalog.ts";
import { checkServerConfig, type McpConnection, type McpServerConfig } from "../config.ts";
import { prefixOf } from "./names.ts";
import { ServerTools } from "./server-tools.ts";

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

  const tools = new ServerTools(name, config, catalog, (message) => node.listeners.warn(message));
  const unwatch = onAbort(node.lifetime.signal, () => node.tasks.own(tools.close()));
  node.waits.hold();
  try {
    return await tools.open();
  } catch (error) {
    unwatch();
    await tools.close();
    servers.delete(prefix);
    node.assertOpen();
    throw LegateError.is(error) ? error : new LegateError("failed", messageOf(error));
  } finally {
    node.waits.unhold();
  }
}
