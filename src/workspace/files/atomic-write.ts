import { randomUUID } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { access, lstat, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { LegateError } from "../../core/errors.ts";
import type { CheckedPath } from "../access/boundary.ts";
import { ifMissing } from "../access/real-path.ts";
import { stampOf } from "./stamp.ts";

/** Puts `bytes` in the place of the file that `before` describes. A reader or a crash finds all of one or the other. */
export async function writeAtomically(
  { real, name }: CheckedPath,
  bytes: Uint8Array,
  before: Stats | undefined,
  signal: AbortSignal,
): Promise<void> {
  // A rename asks only the folder's permission, and would replace a read-only file.
  if (before) await access(real, constants.W_OK);
  else await mkdir(dirname(real), { recursive: true });
  const draft = draftBeside(real, randomUUID());
  const handle = await open(draft, "wx", before ? 0o600 : 0o666);
  try {
    try {
      await handle.writeFile(bytes);
      if (before) {
        // Only root may give a file away; anyone else can at most keep its group.
        await handle.chown(process.getuid?.() === 0 ? before.uid : -1, before.gid).catch(() => undefined);
        await handle.chmod(before.mode);
      }
      await handle.datasync();
    } finally {
      await handle.close();
    }
    // Editors and formatters take no claims, and the flush above leaves them time.
    const now = await lstat(real).catch(ifMissing);
    if ((now && stampOf(now)) !== (before && stampOf(before))) {
      throw new LegateError("stale-read", `${name} changed during the write. Read it, then make the change again.`);
    }
    signal.throwIfAborted();
    await rename(draft, real);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

/** Where a file's next contents are written before they take its place. */
export function draftBeside(path: string, id: string): string {
  return join(dirname(path), `.legate-${id}.tmp`);
}

/** A crash can leave a draft behind. */
export function isDraft(path: string): boolean {
  return /(?:^|\/)\.legate-[\w-]+\.tmp$/.test(path);
}
