import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { isRefusal, type Legate } from "../../../../dist/index.js";
import { agent, atOnce, type Feature, hostOf, timeHost } from "../kit.ts";
import { steps } from "../model.ts";
import { withAgent } from "./trees.ts";

/** The server is another process, so its cost is left out. */
function connect(host: Legate, agents: number): ReturnType<Legate["connectMcp"]> {
  const args = ["--no-warnings", fileURLToPath(new URL("../mcp-server.js", import.meta.url)), `${agents}`];
  return host.connectMcp("server", { command: process.execPath, args });
}

export const mcp: Record<string, Feature> = {
  "mcp-tools": {
    title: "Connect to an MCP server with N tools, and take a turn",
    unit: "tool",
    usual: 100,
    measure(size) {
      const host = hostOf(steps());
      return timeHost(host, size, async () => {
        assert((await connect(host, size)).tools.length >= size);
        await host.generate("Lead");
      });
    },
  },
  "mcp-calls": {
    title: "Make N calls to an MCP server",
    unit: "call",
    usual: 100,
    async measure(size) {
      const host = hostOf(steps());
      await connect(host, 0);
      return timeHost(host, size, () =>
        atOnce(size, async () => assert(!isRefusal(await host.executeTool("mcp__server__tasks_list", {})))),
      );
    },
  },
  "mcp-serve": {
    title: "An MCP client in this process calls N agents",
    unit: "worker",
    usual: 25,
    async measure(size) {
      const { Client, InMemoryTransport } = await import("@modelcontextprotocol/client");
      const { serveMcp } = await import("../../../../dist/mcp/index.js");
      const host = withAgent(hostOf(steps()));
      const [ours, transport] = InMemoryTransport.createLinkedPair();
      await serveMcp(host, { transport });
      const client = new Client({ name: "scale", version: "1" });
      await client.connect(ours);
      return timeHost(host, size, () =>
        atOnce(size, async (index) => {
          const { content } = await client.callTool({ name: agent.id, arguments: { task: `Part ${index}` } });
          assert.match(JSON.stringify(content), /Done\./);
        }),
      );
    },
  },
};
