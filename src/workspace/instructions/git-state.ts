import { oneLine } from "../../core/text.ts";
import type { WhyClosed } from "../access/off-limits.ts";
import { gitLine, gitList } from "../git/git.ts";
import { fromRoot, type Repository } from "../git/repository.ts";
import { printable } from "../search/listing.ts";

const shownFiles = 20;

/** The branch, the last commit and the uncommitted files, in a few lines. */
export async function describeGit(repository: Repository, root: string, whyClosed: WhyClosed): Promise<string> {
  const [branch, commit, status] = await Promise.all([
    gitLine(root, ["branch", "--show-current"]),
    gitLine(root, ["log", "-1", "--no-show-signature", "--format=%h %s", "--ignore-missing", "HEAD"]),
    gitList(root, ["status", "--porcelain", "-z", "--no-renames", "."]),
  ]);
  const files = status.flatMap((entry) => {
    const name = fromRoot(repository, entry.slice(3));
    return whyClosed(name) ? [] : `${entry.slice(0, 2).trim()} ${printable(name || ".")}`;
  });
  const more = files.length > shownFiles ? `, and ${files.length - shownFiles} more` : "";
  const uncommitted =
    files.length > 0 ? `Uncommitted: ${files.slice(0, shownFiles).join(", ")}${more}` : "Nothing uncommitted";
  const head = commit ? `at "${oneLine(commit, 100)}"` : "with no commit";
  return `Git, when this session began: ${branch ? `branch ${branch}` : "no branch"}, ${head}. ${uncommitted}.`;
}
