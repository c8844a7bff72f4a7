import { rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../access/real-path.ts";
import { git } from "../git/git.ts";
import { exclusively } from "../git/lock.ts";
import { idOf, namesIn, pinRef, readTree, recordsFolder } from "../git/records.ts";
import { type Repository, scratchFolder } from "../git/repository.ts";
import { workspaceLimits } from "../limits.ts";

/** Forgets the changes of old runs, and what crashes left. Work that was never merged stays. */
export async function pruneHistory(repository: Repository): Promise<void> {
  const scratch = scratchFolder(repository);
  for (const name of await oldNamesIn(scratch)) await rm(join(scratch, name), { recursive: true, force: true });
  for (const rootId of await oldNamesIn(recordsFolder(repository))) {
    await exclusively(repository, async () => {
      const records = await readTree(repository, rootId);
      if (records.some(({ pending }) => pending)) return;
      const input = records.map(({ run }) => `delete ${pinRef(idOf(run))}\n`).join("");
      await git(repository.top, ["update-ref", "--stdin"], { input });
      await rm(recordsFolder(repository, rootId), { recursive: true, force: true });
    });
  }
}

async function oldNamesIn(folder: string): Promise<string[]> {
  const names = await namesIn(folder);
  const stats = await Promise.all(names.map((name) => stat(join(folder, name)).catch(ifMissing)));
  return names.filter((_, index) => Date.now() - (stats[index]?.ctimeMs ?? Infinity) > workspaceLimits.historyMs);
}
