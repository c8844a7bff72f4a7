import { statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { git } from "../git/git.ts";
import { exclusively } from "../git/lock.ts";
import { idOf, namesIn, objectsRef, readRecords, recordsFolder, runIdsBelow, timeOf } from "../git/records.ts";
import { type Repository, scratchFolder } from "../git/repository.ts";
import { workspaceLimits } from "../limits.ts";

/** Forgets the changes of old runs, and what crashes left. Work that was never merged stays. */
export async function pruneHistory(repository: Repository): Promise<void> {
  const scratch = scratchFolder(repository);
  for (const name of oldNamesIn(scratch, namesIn(scratch)))
    await rm(join(scratch, name), { recursive: true, force: true });
  for (const rootId of oldNamesIn(recordsFolder(repository), runIdsBelow(repository))) {
    await exclusively(repository, async () => {
      const records = readRecords(repository, [rootId]);
      if (records.some((record) => record.pending || !isOld(timeOf(record)))) return;
      const input = records.map(({ run }) => `delete ${objectsRef(idOf(run))}\n`).join("");
      await git(repository.top, ["update-ref", "--stdin"], { input });
      await rm(recordsFolder(repository, [rootId]), { recursive: true, force: true });
    });
  }
}

function oldNamesIn(folder: string, names: string[]): string[] {
  return names.filter((name) => isOld(statSync(join(folder, name), { throwIfNoEntry: false })?.ctimeMs));
}

function isOld(time = Infinity): boolean {
  return Date.now() - time > workspaceLimits.historyMs;
}
