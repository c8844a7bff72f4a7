import { invalid } from "../../core/checks.ts";
import { clip } from "../../core/text.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import type { Boundary } from "../access/boundary.ts";
import { withRemarks } from "../commands/output.ts";
import { countLines } from "../files/line-endings.ts";
import { gitLine, gitList } from "../git/git.ts";
import { fromRoot, type Repository } from "../git/repository.ts";
import { liesIn } from "../git/snapshot.ts";
import { compare, findCommit, patchOf, treeOf } from "../git/trees.ts";
import { checkText, inputOf, pathField } from "../input.ts";
import { workspaceLimits } from "../limits.ts";
import { listing } from "../search/listing.ts";
import type { Checkouts } from "./checkouts.ts";

interface DiffInput {
  path?: string;
  base?: string;
  offset?: number;
}

const ownOnly = 'Only changes made in this copy. Give base "HEAD" to add what was uncommitted before.';

export function showDiffTool(boundary: Boundary, checkouts: Checkouts): ToolDefinition {
  return {
    description: "Show the uncommitted changes as a diff, new files included.",
    inputSchema: inputOf({
      path: pathField,
      base: { type: "string", description: "A branch or commit to compare with, in place of HEAD" },
      offset: { type: "integer", minimum: 0 },
    }),
    idempotent: true,
    readOnly: true,
    execute: ({ path = ".", base, offset = 0 }: DiffInput, context) =>
      boundary.enter(path, "reading", context, async (place) => {
        const { repository } = checkouts;
        if (!repository) throw invalid("The workspace is not in a git repository, so it has no diff.");
        const { tree: now, base: start = now } = await checkouts.treeSeenBy(repository, context);
        // A reviewer may have a worktree only because it ran the tests, and must still see what it is to review.
        const isOwn = !base && start !== now;
        const from = isOwn ? start : await baseTree(repository, base);
        // A commit has only a pointer to a submodule, whose files would all look new.
        const entries = await gitList(repository.top, ["ls-tree", "-r", "-d", "-z", from]);
        const submodules = new Set(entries.flatMap((entry) => /^160000 .*?\t(.*)/s.exec(entry)?.[1] ?? []));
        const files = (await compare(repository, from, now)).filter((file) => {
          const name = fromRoot(repository, file.path);
          const isAsked = place.name ? liesIn(new Set([place.name]), name) : !name.startsWith("../");
          return isAsked && !place.whyClosed(name) && !liesIn(submodules, file.path);
        });
        if (files.length === 0) return withRemarks("No changes.", isOwn && ownOnly);
        const relative = repository.prefix ? [`--relative=${repository.prefix}/`] : [];
        const patch = await patchOf(repository, files, ...relative);
        const { pageChars } = workspaceLimits;
        const total = countLines(patch);
        const lines = patch.split(/\r?\n/, Math.min(total, offset + pageChars)).slice(offset);
        const page = lines.map((line) => clip(line, pageChars / 10));
        const shown = listing(page, offset, total, "lines", () => "Or narrow by path.");
        return withRemarks(shown, isOwn && ownOnly);
      }),
  };
}

/** For a branch, this is where the user's own parted from it, so that the branch's later commits are no changes. */
async function baseTree(repository: Repository, base: string | undefined): Promise<string> {
  if (!base) return (await findCommit(repository, "HEAD")) || treeOf(repository, [], "before");
  checkText(base, "base", workspaceLimits.pathChars);
  const commit = await findCommit(repository, base);
  if (!commit) throw invalid(`There is no branch or commit ${base}. Check its name.`);
  return (await gitLine(repository.top, ["merge-base", commit, "HEAD"], { mayDecline: true })) || commit;
}
