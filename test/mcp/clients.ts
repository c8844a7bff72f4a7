import type { Client } from "@modelcontextprotocol/client";
import { expect } from "vitest";

/** Calls Legate's tools through a client, and gives their JSON. */
export function callerOf(client: Client) {
  return async (name: string, input: Record<string, unknown> = {}, options?: Parameters<Client["callTool"]>[1]) => {
    const { content, isError } = await client.callTool({ name, arguments: input }, options);
    const value = JSON.parse((content[0] as { text: string }).text);
    expect(isError).toBe(value.isError);
    return value;
  };
}
