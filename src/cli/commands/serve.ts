import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { serve as listen } from "@hono/node-server";
import { createHandler, type HandlerOptions } from "../../server/index.ts";
import { UsageError } from "../exit.ts";
import { type BudgetFlags, budgetOf, type HostFlags, type ReasoningFlags } from "../flags.ts";
import { settingsHere, systemPromptFor, withHost } from "../hosts/build.ts";
import { type Config, runConfig } from "../hosts/config.ts";
import { modelOf } from "../hosts/models.ts";
import { digest } from "../hosts/setup.ts";
import { isPostgres, work } from "../hosts/store.ts";
import { listenForStop } from "../signals.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { warn } from "../terminal/warnings.ts";
import { unattended } from "../watch/ask.ts";
import { logRuns } from "../watch/log.ts";

interface ServeFlags extends HostFlags, BudgetFlags, ReasoningFlags {
  port?: number;
}

const address = "127.0.0.1";
const graceMs = 10_000;

export async function serve({ port = 4280, ...flags }: ServeFlags): Promise<void> {
  const config: Partial<Config> = flags.config ? await runConfig(flags.config) : {};
  const settings = await settingsHere({ ...flags, model: modelOf(flags) }, unattended(flags.approvals ?? "queue"));
  // The folder's chats outlast a change of flags, and stay apart from the runs of `legate run`.
  settings.name ??= `serve-${digest(settings.root).slice(0, 12)}`;
  const token = process.env.LEGATE_TOKEN || randomBytes(24).toString("base64url");
  const limits = Object.entries({ budget: budgetOf(flags), reasoning: flags.reasoning }).filter(([, value]) => value);
  const { chat = { systemPrompt: systemPromptFor(settings) }, authorize = bearer(token) } = config;
  const { basePath, maxBodyBytes, card, mcp } = config;

  await withHost({ ...settings, configured: config.host }, async (host) => {
    host.onEvent(logRuns);
    const handler = createHandler(host, {
      ...{ authorize, basePath, maxBodyBytes, card, mcp },
      chat: async (client) => ({
        ...(typeof chat === "function" ? await chat(client) : chat),
        ...Object.fromEntries(limits),
      }),
      onError: (error) => warn(Object(error).message ?? String(error)),
    });
    const server = listen({ fetch: handler, hostname: address, port, overrideGlobalObjects: false });
    await once(server, "listening").catch((error) => {
      throw new UsageError(`${error.message}. Choose another --port, or 0 for any free one.`);
    });
    try {
      await (isPostgres(flags.store) ? work(host) : host.recover());
      const stop = listenForStop();
      stderr.print("Serving /chat, /a2a and /mcp until Ctrl-C.");
      stdout.print(`http://${address}:${(server.address() as AddressInfo).port}${basePath ?? ""}`);
      if (!config.authorize)
        stdout.print(`Authorization: Bearer ${process.env.LEGATE_TOKEN ? "$LEGATE_TOKEN" : token}`);
      await stop.asked;
    } finally {
      server.close();
    }
    await host.dispose({ graceMs });
  });
}

/** Whoever has the token is the one account. */
function bearer(token: string): HandlerOptions["authorize"] {
  // Digests have one length, which the comparison needs.
  const expected = Buffer.from(digest(token));
  return ({ headers }) => {
    const given = headers.get("authorization")?.replace(/^Bearer +/i, "") ?? "";
    return timingSafeEqual(Buffer.from(digest(given)), expected) && { account: "local" };
  };
}
