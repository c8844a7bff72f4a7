import { realpath, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { LegateError, type RefusalCode } from "../../core/errors.ts";
import { clip } from "../../core/text.ts";
import { storePath, type ToolContext } from "../../core/tool.ts";
import { type Closure, type FileRules, offLimits } from "./off-limits.ts";
import { ifMissing, lineage, nameWithin, realPath } from "./real-path.ts";
import { type Denials, Settings } from "./settings.ts";

/** A path that the file tools may touch. */
export interface Place {
  /** The real path of the workspace. */
  root: string;
  /** Absolute, with no link in it. */
  real: string;
  /** Relative to the root, with forward slashes; empty for the root itself. */
  name: string;
  /** Why a name under the root is closed to the tools, if it is. */
  whyPrivate: Closure;
}

export type Access = "reading" | "writing";

const systemRefusals: Record<string, [RefusalCode, string]> = {
  ENOENT: ["not-found", "does not exist. Check the path"],
  ENOTDIR: ["invalid-input", "has a file where a folder should be. Check the path"],
  ELOOP: ["invalid-input", "is a loop of links. Use another path"],
  ENAMETOOLONG: ["invalid-input", "is too long a name. Use a shorter one"],
  EACCES: ["not-allowed", "is closed by its permissions. Go on without it"],
  EPERM: ["not-allowed", "is closed by its permissions. Go on without it"],
  EROFS: ["not-allowed", "is on a read-only disk. Describe the change instead"],
};

/** The one gate between a path that a model wrote and the disk. */
export class Boundary {
  readonly #root: string;
  readonly #rules: FileRules;
  readonly #settings = new Settings();

  constructor(root: string, rules: FileRules) {
    this.#root = resolve(root);
    this.#rules = rules;
  }

  /** What the project's and the user's settings deny. */
  async denials(): Promise<Denials[]> {
    return this.#settings.denials(await this.realRoot());
  }

  async realRoot(): Promise<string> {
    const root = await realpath(this.#root).catch(ifMissing);
    if (root && (await stat(root)).isDirectory()) return root;
    throw new LegateError("not-found", `The workspace root ${this.#root} is not a folder. Tell the user.`);
  }

  /** Runs `work` on the place that `path` names, and words the system's errors as refusals. */
  async enter<T>(
    path: string,
    access: Access,
    context: ToolContext | undefined,
    work: (place: Place) => Promise<T>,
  ): Promise<T> {
    try {
      return await work(await this.#locate(path, access, context?.[storePath]));
    } catch (cause) {
      const known = systemRefusals[(cause as NodeJS.ErrnoException | undefined)?.code ?? ""];
      throw known ? new LegateError(known[0], `${clip(path, 200)} ${known[1]}.`, { cause }) : cause;
    }
  }

  async #locate(path: string, access: Access, store: string | undefined): Promise<Place> {
    if (path.includes("\0")) throw new LegateError("invalid-input", "A path cannot hold a NUL character. Remove it.");
    const root = await this.realRoot();
    const written = resolve(root, path);
    const real = await realPath(written).catch(async (error) => {
      // Even an error would tell what lies outside.
      for (const folder of lineage(written)) {
        const reached = await realpath(folder).catch(() => undefined);
        if (reached === undefined) continue;
        if (nameWithin(root, reached) === undefined) return reached;
        break;
      }
      throw error;
    });
    const name = nameWithin(root, real);
    if (name === undefined) {
      throw new LegateError("not-allowed", `${clip(path, 200)} leads outside the workspace. Use a path inside it.`);
    }
    const whyPrivate = (await offLimits(root, this.#rules, await this.#settings.denials(root), store))[access];
    const reason = whyPrivate(name) ?? whyPrivate(nameWithin(root, written) ?? nameWithin(this.#root, written) ?? "");
    if (reason) throw new LegateError("not-allowed", `${clip(path, 200)} is off limits: ${reason}. Go on without it.`);
    return { root, real, name, whyPrivate };
  }
}
