// An application that reaches each part of Legate which loads something on first use. The model is scripted.
import { Legate } from "legate";
import { postgres } from "legate/postgres";
import { createHandler } from "legate/server";
import { loadAgentFiles, workspaceTools } from "legate/workspace";
import { z } from "zod";

const { CHAT_URL, CLAUDE_URL, DATABASE_URL, MCP_SERVER, NODE, PROJECT, STORE } = process.env;

async function delegate(host) {
  host.registerTool("echo", {
    description: "Echoes.",
    inputSchema: z.object({ text: z.string() }),
    execute: ({ text }) => text,
  });
  host.registerAgentTool({ id: "helper", description: "Helps.", instructions: "Help." });
  return (await host.generate("delegate")).content;
}

const parts = {
  delegation: delegate,
  async fleet(host) {
    await host.work();
    return delegate(host);
  },
  provider: async (host) => (await host.stream({ input: "hello", model: "claude/claude-sonnet-4-6" }).result).content,
  async chat(host) {
    const handler = createHandler(host, {
      authorize: () => ({ account: "acme" }),
      chat: { model: "claude/claude-sonnet-4-6" },
    });
    const body = JSON.stringify({
      id: crypto.randomUUID(),
      messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "hello" }] }],
    });
    const headers = { "content-type": "application/json" };
    return (await handler(new Request("http://127.0.0.1/chat", { method: "POST", headers, body }))).text();
  },
  // It also loads the thread that scrubs the store's files.
  erase: (host) => host.erase({ account: "acme" }).then(() => "Erased."),
  async search(host) {
    host.registerTools(workspaceTools({ root: PROJECT }));
    return host.executeTool("search_files", { pattern: "needle" });
  },
  agentFiles: async () => (await loadAgentFiles(PROJECT)).agents.map(({ id }) => id).join(),
  async mcp(host) {
    await host.connectMcp("other", { command: NODE, args: [MCP_SERVER, PROJECT] });
    return host.executeTool("mcp__other__read_text_file", { path: `${PROJECT}/scout.md` });
  },
};

/** Gives what each of the parts gave, or its error. */
export async function exercise(names) {
  const results = {};
  for (const name of names) {
    const host = new Legate({
      store: name === "fleet" ? postgres({ url: DATABASE_URL }) : STORE,
      model: "local/scripted",
      providers: { local: { baseURL: CHAT_URL }, claude: { baseURL: CLAUDE_URL, api: "messages", apiKey: "unused" } },
    });
    const result = await parts[name](host).catch((error) => error.message);
    results[name] = result.error ?? result;
    await host.dispose();
  }
  return results;
}
