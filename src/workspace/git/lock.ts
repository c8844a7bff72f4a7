import { mkdir, readdir, rename, rm, rmdir, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifMissing } from "../access/real-path.ts";
import { inOrder } from "../in-order.ts";
import { hasEnded, thisProcess } from "./holders.ts";
import { repairLanding } from "./landing.ts";
import { type Repository, scratchFolder } from "./repository.ts";

const heartbeatMs = 5_000;
/** A holder that has been silent for this long is gone, whichever machine it was on. */
const silenceMs = 120_000;

/**
 * Runs `work` while nobody else, in any process, merges into the checkout's files or changes its records. Whatever a
 * crash left half done is repaired first.
 */
export function exclusively<T>(repository: Repository, work: () => Promise<T>): Promise<T> {
  const lock = join(repository.stateFolder, "lock");
  return inOrder(lock, async () => {
    const mine = join(lock, thisProcess);
    await acquire(lock, join(scratchFolder(repository), thisProcess));
    const heartbeat = setInterval(() => utimes(mine, new Date(), new Date()).catch(() => {}), heartbeatMs);
    try {
      await repairLanding(repository);
      return await work();
    } finally {
      clearInterval(heartbeat);
      await rm(mine, { force: true });
    }
  });
}

/**
 * The lock is a folder with one file in it, named after its holder. A rename cannot replace a folder that holds a
 * file, and a dead holder's file is removed by name, so two processes that break one lock cannot both get it.
 */
async function acquire(lock: string, offer: string): Promise<void> {
  await mkdir(offer, { recursive: true });
  for (;;) {
    await writeFile(join(offer, thisProcess), "");
    // Windows does not rename onto an empty folder.
    await rmdir(lock).catch(() => {});
    try {
      return await rename(offer, lock);
    } catch (error) {
      if (!["ENOTEMPTY", "EEXIST", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
    for (const holder of (await readdir(lock).catch(ifMissing)) ?? []) {
      const heardAt = (await stat(join(lock, holder)).catch(ifMissing))?.mtimeMs ?? Infinity;
      if (hasEnded(holder) || Date.now() - heardAt > silenceMs) await rm(join(lock, holder), { force: true });
    }
    await sleep(20);
  }
}
