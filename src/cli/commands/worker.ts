import { once } from "node:events";
import { UsageError } from "../exit.ts";
import type { HostFlags } from "../flags.ts";
import { settingsHere, withHost } from "../hosts/build.ts";
import { isPostgres, work } from "../hosts/store.ts";
import { listenForStop } from "../signals.ts";
import { elapsed } from "../terminal/figures.ts";
import { stderr } from "../terminal/output.ts";
import { unattended } from "../watch/ask.ts";
import { logRuns } from "../watch/log.ts";

export async function worker({ grace = 25_000, ...flags }: HostFlags & { grace?: number }): Promise<void> {
  if (!flags.config && !(flags.name && isPostgres(flags.store))) {
    throw new UsageError("A worker needs a fleet. Give --config, or both --store postgres://… and --name.");
  }
  const model = flags.model ?? process.env.LEGATE_MODEL;
  await withHost(await settingsHere({ ...flags, model }, unattended(flags.approvals)), async (host) => {
    host.onEvent(logRuns);
    await work(host);
    const stop = listenForStop();
    stderr.print("Waiting for work. SIGTERM or Ctrl-C drains this node.");
    await once(stop.signal, "abort");
    const draining = host.dispose({ graceMs: grace });
    await stop.asked;
    stderr.print(`Draining: steps in flight have ${elapsed(grace)} to finish, and their runs move to other nodes.`);
    await draining;
  });
}
