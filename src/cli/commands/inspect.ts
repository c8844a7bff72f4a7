import { startInspector } from "../../inspector/index.ts";
import type { StoreFlags } from "../flags.ts";
import { openStore, storeName } from "../hosts/store.ts";
import { listenForStop } from "../signals.ts";
import { stderr, stdout } from "../terminal/output.ts";

export async function inspect(flags: StoreFlags & { port?: number }): Promise<void> {
  // Unlike a listing, this makes a store that is not there yet, so as to show its first run when that comes.
  const host = await openStore(flags, true);
  try {
    const inspector = await startInspector(host, { port: flags.port });
    const stop = listenForStop();
    stderr.print(`Inspecting ${storeName(flags)} until Ctrl-C. Whoever has this link can read and steer its runs:`);
    stdout.print(inspector.url);
    await stop.asked;
    await inspector.close();
  } finally {
    await host.dispose();
  }
}
