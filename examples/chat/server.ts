// A chat product for many accounts. Start it with: node --import tsx examples/chat/server.ts
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { build } from "esbuild";
import { Hono } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { Legate } from "legate";
import { postgres } from "legate/postgres";
import { createHandler } from "legate/server";
import { z } from "zod";
import { page } from "./page.ts";
import { scriptedShop } from "./scripted-shop.ts";

const { DATABASE_URL, LEGATE_MODEL, PORT = "3000" } = process.env;

const host = new Legate({
  name: "shop",
  model: LEGATE_MODEL ?? scriptedShop,
  store: DATABASE_URL ? postgres({ url: DATABASE_URL, maxConcurrent: 8 }) : ".legate/chat.db",
  approvals: "queue",
});
host.registerTool("refund", {
  description: "Refunds an order.",
  inputSchema: z.object({ order: z.number() }),
  needsApproval: true,
  execute: ({ order }, { account }) => `Order ${order} of ${account} is refunded.`,
});
host.registerDelegationTools();
host.registerQuestionTools();
await (DATABASE_URL ? host.work() : host.recover());

const accounts = ["acme", "globex"];
const handler = createHandler(host, {
  basePath: "/api",
  chat: { systemPrompt: "You help the customers of a shop.", budget: { maxRequests: 50 } },
  // This believes a cookie that anyone can set. Check your own session here.
  authorize(request) {
    const account = /(?:^|; )account=(\w+)/.exec(request.headers.get("cookie") ?? "")?.[1];
    return account && accounts.includes(account) ? { account } : undefined;
  },
});

const entryPoints = [fileURLToPath(new URL("client.tsx", import.meta.url))];
const { outputFiles } = await build({
  entryPoints,
  bundle: true,
  minify: true,
  format: "esm",
  jsx: "automatic",
  write: false,
});

const app = new Hono()
  .all("/api/*", (c) => handler(c.req.raw))
  .get("/client.js", (c) => c.body(outputFiles[0]?.text ?? "", 200, { "content-type": "text/javascript" }))
  .get("/", (c) => {
    const account = accounts.find((name) => name === (c.req.query("account") ?? getCookie(c, "account"))) ?? "acme";
    setCookie(c, "account", account, { httpOnly: true, sameSite: "Lax" });
    return c.html(page(account, accounts, LEGATE_MODEL));
  });

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(PORT) }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}`),
);
