import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { LegateError } from "../../core/errors.ts";
import type { ToolContext } from "../../core/tool.ts";
import type { Boundary, CheckedPath } from "../access/boundary.ts";
import { pathAndParents } from "../access/real-path.ts";
import { inOrder } from "../in-order.ts";
import type { Checkouts } from "../isolation/checkouts.ts";
import { claimsOn } from "./claims.ts";
import type { ReadLog, Span } from "./read-log.ts";

/** The guards that every change to a file passes, whichever tool makes it. */
export class FileChanges {
  readonly reads: ReadLog;
  readonly #boundary: Boundary;
  readonly #checkouts: Checkouts;

  constructor(boundary: Boundary, checkouts: Checkouts, reads: ReadLog) {
    this.#boundary = boundary;
    this.#checkouts = checkouts;
    this.reads = reads;
  }

  async claims(paths: string[], context: ToolContext): Promise<string[]> {
    const claims = paths.map((path) => this.#boundary.enter(path, "writing", context, ({ real }) => claimsOn(real)));
    return (await Promise.all(claims)).flat();
  }

  /** A run's changes apply in the order that it asked for them, and a file takes one change at a time. */
  make(path: string, context: ToolContext, work: (place: CheckedPath) => Promise<string>): Promise<string> {
    return this.makeBetween(path, path, context, work);
  }

  /** Like `make`, for a change that takes a file from one path to another. */
  makeBetween(
    path: string,
    other: string,
    context: ToolContext,
    work: (place: CheckedPath, other: CheckedPath) => Promise<string>,
  ): Promise<string> {
    const enter = <T>(one: string, inside: (place: CheckedPath) => Promise<T>): Promise<T> =>
      this.#boundary.enter(one, "writing", context, (place) => inside(refuseGitFolder(place)));
    return inOrder(`run:${context.runId}`, () =>
      enter(path, async (place) => {
        const second = other === path ? place : await enter(other, async (found) => found);
        context.abortSignal.throwIfAborted();
        return inOrder(place.real, () => {
          this.#refuseVanished(place, context);
          return this.#checkouts.change(context, { names: [place.name, second.name] }, () => work(place, second));
        });
      }),
    );
  }

  /** Refuses unless the run has read this version of the file, and gives the parts that it skipped. */
  checkRead({ name }: CheckedPath, version: string, { runId }: ToolContext): Span[] {
    const unread = this.reads.unread(runId, name, version);
    if (unread) return unread;
    throw new LegateError("stale-read", `You have not read what ${name} now holds. Read it, then make the change.`);
  }

  #refuseVanished({ real, name }: CheckedPath, { runId }: ToolContext): void {
    if (!this.reads.expects(runId, name) || existsSync(real)) return;
    const next = "Find where it went. To create it anew, read it once more first";
    throw new LegateError("stale-read", `${name} was moved or deleted since you read it. ${next}.`);
  }
}

/** Git runs what its hooks and config say, and its folder need not be called `.git`. */
function refuseGitFolder(place: CheckedPath): CheckedPath {
  for (const folder of pathAndParents(dirname(place.real))) {
    if (["HEAD", "objects", "refs"].every((entry) => existsSync(join(folder, entry)))) {
      throw new LegateError("not-allowed", `${place.name} is off limits: it is internal to git. Go on without it.`);
    }
  }
  return place;
}
