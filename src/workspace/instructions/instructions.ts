import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { setNewest } from "../../core/keep-newest.ts";
import { head } from "../../core/text.ts";
import type { ToolContext } from "../../core/tool.ts";
import { Boundary } from "../access/boundary.ts";
import { nameWithin, projectFolders } from "../access/real-path.ts";
import { withLf } from "../files/line-endings.ts";
import { loadTextFile } from "../files/text-file.ts";
import { gitList } from "../git/git.ts";
import { type Checkouts, runsOf } from "../isolation/checkouts.ts";
import { workspaceLimits } from "../limits.ts";
import { printable } from "../search/listing.ts";
import { describeGit } from "./git-state.ts";
import { SkillFinder } from "./skills.ts";

const instructionFiles = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
/** No provider keeps a prefix for longer than this, so after it a text can change at no cost. */
const cachedMs = 3_600_000;
const mostCached = 1_000;
/** Callers and workers get the same words, since a fork shares its caller's prefix. */
const ownCopies =
  " Each worker has its own copy, merged into its caller's files when it completes, so workers may share files." +
  " If you are a worker, your tools and commands already start in your copy: never name that absolute path, and do not commit.";

/**
 * What every run is told about the project. A provider caches a prompt only while it stays the same, so the files are
 * read once for each tree of runs or list of items, and git is asked once for each session.
 */
export class Instructions {
  readonly #boundary: Boundary;
  readonly #checkouts: Checkouts;
  readonly #isolates: boolean;
  readonly #texts = new Map<string, { text: Promise<string>; usedAt: number }>();
  readonly #skillFinder = new SkillFinder();
  readonly #outerSkills = new Map<string, Boundary>();

  constructor(boundary: Boundary, checkouts: Checkouts, isolates: boolean) {
    this.#boundary = boundary;
    this.#checkouts = checkouts;
    this.#isolates = isolates;
  }

  async for(context: ToolContext): Promise<string> {
    const root = this.#boundary.realRoot();
    const [first] = await runsOf(context);
    // The items of a list are workers with no run above them. A list with a key has one conversation for many calls.
    const job = first?.kind === "worker" ? `${first.conversation} ${first.batchCall}` : first?.id;
    const isolates = this.#isolates || (await this.#checkouts.isolates(context));
    const parts = await Promise.all([
      `The workspace is ${root}, on ${process.platform}. Use paths relative to it.${isolates ? ownCopies : ""}`,
      this.#once(`job ${job}`, () => this.#project(root)),
      this.#once(`session ${context.rootSessionId}`, () => this.#git(root)),
    ]);
    return parts.filter(Boolean).join("\n\n");
  }

  /** The way into a listed skill that lies outside the workspace, if `path` is in one. */
  boundaryOf(path: string): Boundary | undefined {
    return [...this.#outerSkills].find(([folder]) => nameWithin(folder, resolve("/", path)) !== undefined)?.[1];
  }

  #once(key: string, make: () => Promise<string>): Promise<string> {
    const known = this.#texts.get(key);
    const text = known && Date.now() - known.usedAt < cachedMs ? known.text : make();
    setNewest(this.#texts, key, { text, usedAt: Date.now() }, mostCached);
    return text;
  }

  async #project(root: string): Promise<string> {
    const parts = [...(await this.#files(root)), await this.#skills(root)];
    return parts.filter(Boolean).join("\n\n");
  }

  async #git(root: string): Promise<string> {
    const { repository } = this.#checkouts;
    if (!repository) return "";
    const describe = this.#boundary.enter(".", "reading", undefined, ({ whyClosed }) =>
      describeGit(repository, root, whyClosed),
    );
    // A run can do without it, and the tools will name the cause.
    const parts = await Promise.all([this.#nestedFiles(root), describe.catch(() => "")]);
    return parts.filter(Boolean).join("\n\n");
  }

  /** From the top of the checkout down to the root, with the files that they bring in by `@path`. */
  async #files(root: string): Promise<string[]> {
    const folders = projectFolders(root);
    const outer = new Boundary(folders[0] ?? root);
    const paths = new Set(folders.flatMap((folder) => instructionFiles.map((name) => join(folder, name))));
    const sections = new Map<string, string>();
    let room: number = workspaceLimits.instructionChars;
    for (const path of paths) {
      const text = (await readText(nameWithin(root, path) ? this.#boundary : outer, path))?.trim();
      if (!text || sections.has(text)) continue;
      const shown = head(text, room);
      for (const [, name = ""] of shown.matchAll(/(?<=^|\s)@([\w./-]+\.md)\b/g))
        paths.add(resolve(dirname(path), name));
      const cut = text.length > room ? "\n[Cut here. Read the file for the rest.]" : "";
      sections.set(text, `The project's instructions, from ${printable(relative(root, path))}:\n${shown}${cut}`);
      room = Math.max(0, room - text.length);
    }
    return [...sections.values()];
  }

  async #nestedFiles(root: string): Promise<string> {
    const names = await gitList(root, ["ls-files", "-z", "*/AGENTS.md", "*/CLAUDE.md", ":!.claude"]).catch(() => []);
    const listed = names.slice(0, 50).map(printable).join(", ");
    return listed && `These hold for their own folders, so read one before you work there: ${listed}`;
  }

  async #skills(root: string): Promise<string> {
    const boundaryFor = (folder: string): Boundary =>
      nameWithin(root, folder) === undefined ? new Boundary(folder) : this.#boundary;
    const skills = await this.#skillFinder.find(root, (folder) =>
      readText(boundaryFor(folder), join(folder, "SKILL.md")),
    );
    const lines = skills.map(({ name, description, folder }) => {
      const path = join(folder, "SKILL.md");
      const inside = nameWithin(root, path);
      if (!inside) this.#outerSkills.set(folder, boundaryFor(folder));
      return `- ${name} (${printable(inside ?? path)}): ${description}`;
    });
    return lines.length > 0 ? ["Skills. When one fits your task, read its file first:", ...lines].join("\n") : "";
  }
}

/** Through a boundary, since a link named AGENTS.md could lead to any file. */
async function readText(boundary: Boundary, path: string): Promise<string | undefined> {
  if (!existsSync(path)) return undefined;
  return boundary.enter(path, "reading", undefined, loadTextFile).then(
    ({ text }) => withLf(text),
    () => undefined,
  );
}
