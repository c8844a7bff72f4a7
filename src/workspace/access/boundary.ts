import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { LegateError, type RefusalCode } from "../../core/errors.ts";
import { clip } from "../../core/text.ts";
import { storePath, type ToolContext } from "../../core/tool.ts";
import { checkText } from "../input.ts";
import { workspaceLimits } from "../limits.ts";
import { type FileRules, offLimits, type WhyClosed } from "./off-limits.ts";
import { nameWithin, pathAndParents, realPath } from "./real-path.ts";
import { type Denials, Settings } from "./settings.ts";

/** A path that the file tools may touch. */
export interface CheckedPath {
  /** The real path of the workspace, or of the caller's own copy of it. */
  root: string;
  /** Absolute, with its links not followed. */
  written: string;
  /** Absolute, with no link in it. */
  real: string;
  /** Relative to the root, with forward slashes; empty for the root itself. */
  name: string;
  /** Why a name under the root is closed to the tools, if it is. */
  whyClosed: WhyClosed;
}

export type Access = "reading" | "writing";

/** Knows which runs have a copy of the workspace to themselves. */
export interface Copies {
  rootFor(context: ToolContext | undefined, changes: boolean): Promise<string | undefined>;
}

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
  readonly #copies: Copies | undefined;
  readonly #settings = new Settings();

  constructor(root: string, rules: FileRules = {}, copies?: Copies) {
    this.#copies = copies;
    this.#root = resolve(root);
    this.#rules = rules;
  }

  /** What the project's and the user's settings deny. */
  denials(): Promise<Denials[]> {
    return this.#settings.denials(this.realRoot());
  }

  realRoot(): string {
    if (statSync(this.#root, { throwIfNoEntry: false })?.isDirectory()) return realPath(this.#root);
    throw new LegateError("not-found", `The workspace root ${this.#root} is not a folder. Tell the user.`);
  }

  /** Runs `work` on the place that `path` names, and words the system's errors as refusals. */
  async enter<T>(
    path: string,
    access: Access,
    context: ToolContext | undefined,
    work: (place: CheckedPath) => Promise<T>,
  ): Promise<T> {
    try {
      return await work(await this.#locate(path, access, context));
    } catch (cause) {
      const known = systemRefusals[(cause as NodeJS.ErrnoException | undefined)?.code ?? ""];
      throw known ? new LegateError(known[0], `${clip(path, 200)} ${known[1]}.`, { cause }) : cause;
    }
  }

  /** Whether any of a command's words names a file that may not be read. */
  async closesAny(words: string[], context: ToolContext): Promise<boolean> {
    const root = this.realRoot();
    const { reading } = await this.#offLimits(root, context);
    // A path may follow a revision or an option, as in HEAD:.env and --file=.env.
    return words
      .flatMap((word) => word.split(/[:=]/))
      .some((word) => reading(nameWithin(root, resolve(root, word)) ?? word));
  }

  async #locate(path: string, access: Access, context: ToolContext | undefined): Promise<CheckedPath> {
    checkText(path, "path", workspaceLimits.pathChars);
    const refuse = (why: string): LegateError => new LegateError("not-allowed", `${clip(path, 200)} ${why}.`);
    const shared = this.realRoot();
    const own = (await this.#copies?.rootFor(context, access === "writing")) ?? shared;
    // An absolute path into the user's files means the same file in the caller's own copy.
    const asked = resolve(own, path);
    const writtenName = nameWithin(own, asked) ?? nameWithin(shared, asked) ?? nameWithin(this.#root, asked);
    const written = writtenName === undefined ? asked : resolve(own, writtenName);
    const real = reach([own, shared], written);
    // A copy links to the user's installed packages.
    const root = nameWithin(own, real) === undefined ? shared : own;
    const name = nameWithin(root, real);
    if (name === undefined) throw refuse("leads outside the workspace. Use a path inside it");
    if (root !== own && access === "writing")
      throw refuse("is shared with the user's own files, so it can only be read");
    const whyClosed = (await this.#offLimits(shared, context))[access];
    const reason = whyClosed(name) ?? whyClosed(writtenName ?? "");
    if (reason) throw refuse(`is off limits: ${reason}. Go on without it`);
    return { root, written, real, name, whyClosed };
  }

  async #offLimits(root: string, context: ToolContext | undefined): Promise<Record<Access, WhyClosed>> {
    return offLimits(root, this.#rules, await this.#settings.denials(root), context?.[storePath]);
  }
}

/** Where a path leads. If it fails outside the `roots`, this gives how far it got, since even an error would tell what lies there. */
function reach(roots: string[], written: string): string {
  try {
    return realPath(written);
  } catch (error) {
    const reached = realPath([...pathAndParents(written)].find((folder) => existsSync(folder)) ?? written);
    if (roots.every((root) => nameWithin(root, reached) === undefined)) return reached;
    throw error;
  }
}
