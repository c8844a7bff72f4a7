import type { Client, JSONRPCMessage } from "@modelcontextprotocol/client";
import { z } from "zod";

const mostPages = 1_000;
const mostTools = 10_000;

const listedTool = z.object({
  name: z.string().min(1),
  title: z.string().optional().catch(undefined),
  description: z.string().optional().catch(undefined),
  inputSchema: z.unknown().optional(),
  annotations: z.looseObject({}).optional().catch(undefined),
  execution: z.looseObject({}).optional().catch(undefined),
});

export type ServerTool = z.infer<typeof listedTool>;

/** The SDK refuses a whole list for one tool's sake, so the tools go past it under a name that it does not check. */
export function withToolsUnchecked(message: JSONRPCMessage): JSONRPCMessage {
  if (!("result" in message) || !Array.isArray(message.result.tools)) return message;
  return { ...message, result: { ...message.result, tools: [], uncheckedTools: message.result.tools } };
}

const page = z.object({
  uncheckedTools: z.array(listedTool.nullable().catch(null)).nullish(),
  nextCursor: z.string().nullish(),
});

/** Every page of a server's tools, each name once. */
export async function listServerTools(client: Client): Promise<ServerTool[]> {
  if (!client.getServerCapabilities()?.tools) return [];
  const tools = new Map<string, ServerTool>();
  const followed = new Set<string>();
  for (let cursor: string | undefined; ; ) {
    const found = await client.request({ method: "tools/list", params: { cursor } }, page);
    for (const tool of found.uncheckedTools ?? []) if (tool && !tools.has(tool.name)) tools.set(tool.name, tool);
    if (tools.size > mostTools || followed.size >= mostPages)
      throw new Error(`its list goes on past ${mostTools} tools or ${mostPages} pages`);
    if (found.nextCursor == null || followed.has(found.nextCursor)) return [...tools.values()];
    cursor = found.nextCursor;
    followed.add(cursor);
  }
}
