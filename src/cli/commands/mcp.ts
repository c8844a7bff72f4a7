import { serveMcp } from "../../mcp/index.ts";
import type { HostFlags } from "../flags.ts";
import { settingsHere, withHost } from "../hosts/build.ts";
import { modelOf } from "../hosts/models.ts";
import { isPostgres, work } from "../hosts/store.ts";
import { listenForStop } from "../signals.ts";
import { stderr } from "../terminal/output.ts";
import { unattended } from "../watch/ask.ts";
import { logRuns } from "../watch/log.ts";

export async function mcp(flags: HostFlags): Promise<void> {
  const askClient = !flags.approvals && !flags.config;
  const { approvals } = unattended(flags.approvals ?? "queue");
  const settings = await settingsHere({ ...flags, model: modelOf(flags) }, { approvals });
  await withHost(settings, async (host) => {
    host.onEvent(logRuns);
    if (isPostgres(flags.store)) await work(host);
    const stop = listenForStop();
    const service = await serveMcp(host, { askClient });
    if (process.stdin.isTTY) stderr.print("This speaks MCP on stdin and stdout. Add `legate mcp` to an MCP client.");
    await Promise.race([service.closed, stop.asked]);
    await service.close();
  });
}
