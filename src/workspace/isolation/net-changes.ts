import { type Change, idOf, type RunRecord } from "../git/records.ts";
import type { Repository } from "../git/repository.ts";
import { compare, type FileChange } from "../git/trees.ts";

/** The records of a run and its descendants, among those of its tree. */
export function within(records: RunRecord[], runId: string): RunRecord[] {
  return records.filter(({ run }) => run.includes(runId));
}

export function recordOf(records: RunRecord[], runId: string | undefined): RunRecord | undefined {
  return records.find(({ run }) => idOf(run) === runId);
}

/** The changes that a run and its descendants made outside their own worktrees, oldest first. */
export function changesOf(records: RunRecord[], runId: string): Change[] {
  return within(records, runId)
    .flatMap(({ run, changes }) => changes.filter(({ into = "" }) => !run.includes(into, run.indexOf(runId))))
    .sort((a, b) => a.at - b.at);
}

/**
 * Joins each file's successive changes into one. Where somebody else changed the file in between, its later changes
 * go into a further list.
 */
export function netChanges(changes: Pick<Change, "files">[]): FileChange[][] {
  const byPath = new Map<string, FileChange[]>();
  for (const file of changes.flatMap(({ files }) => files)) {
    const steps = byPath.get(file.path) ?? [];
    const last = steps.at(-1);
    if (last && last.after === file.before) last.after = file.after;
    else steps.push({ ...file });
    byPath.set(file.path, steps);
  }
  const lists: FileChange[][] = [];
  for (const steps of byPath.values()) {
    for (const [index, step] of steps.filter(({ before, after }) => before !== after).entries()) {
      lists[index] ??= [];
      lists[index].push(step);
    }
  }
  return lists;
}

/** The work of a run that has not been merged, as it was last saved. */
export async function unmergedOf(repository: Repository, record: RunRecord | undefined): Promise<FileChange[]> {
  return record?.pending ? compare(repository, record.pending.base, record.pending.tree) : [];
}

/** All that a run changed, merged or not. */
export async function netChangesOf(
  repository: Repository,
  records: RunRecord[],
  runId: string,
): Promise<FileChange[][]> {
  const files = await unmergedOf(repository, recordOf(records, runId));
  return netChanges([...changesOf(records, runId), { files }]);
}
