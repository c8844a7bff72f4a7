import { invalid } from "../../core/checks.ts";
import type { CheckedPath } from "../access/boundary.ts";
import { checkText } from "../input.ts";
import { workspaceLimits } from "../limits.ts";

export const globField = { type: "string", description: "Like *.ts or src/**" };

/** The files under a place that a call asks for and may see. */
export interface Selection {
  /** Spare ripgrep most of the files that `includes` would reject. */
  flags: string[];
  includes(name: string): boolean;
}

/** The glob is matched here because ripgrep's own `--glob` would override .gitignore. */
export async function select(place: CheckedPath, glob: string | undefined): Promise<Selection> {
  const isOpen = (name: string): boolean => place.whyClosed(name) === undefined;
  if (!glob) return { flags: [], includes: isOpen };
  checkText(glob, "glob", workspaceLimits.globChars);
  const negated = glob.startsWith("!");
  const pattern = glob.slice(negated ? 1 : 0).replace(/\/$/, "/**");
  // Matching time grows as a power of the number of stars in one name.
  if (!pattern || pattern.split(/[/,]/).some((part) => part.split(/\*+/).length > 5)) {
    throw invalid("The glob is empty or has over four * in one name. Use a simpler one.");
  }
  const { default: picomatch } = await import("picomatch");
  const anchored = pattern.includes("/") ? pattern.replace(/^\.?\//, "") : `**/${pattern}`;
  // Parentheses are plain text in a glob, and common in the folder names of web frameworks.
  const matches = picomatch(anchored.replace(/(?<!\\)[()|]/g, "\\$&"), { dot: true, noextglob: true, posix: true });
  // Models write a glob from the root as often as from the folder that they name.
  const fits = (name: string): boolean =>
    matches(name) || (place.name !== "" && matches(name.slice(place.name.length + 1)));
  return {
    flags: negated ? [] : [...onlyFileName(anchored), ...(place.name === "" ? onlyFolder(anchored) : [])],
    includes: (name) => fits(name) !== negated && isOpen(name),
  };
}

/** A file type, unlike a glob, yields to .gitignore. */
function onlyFileName(glob: string): string[] {
  const fileName = /(?:^|\/)([\w.*-]+(?:\{[\w.-]+(?:,[\w.-]+)+\})?)$/.exec(glob)?.[1];
  return fileName && !fileName.includes("**") ? [`--type-add=asked:${fileName}`, "--type=asked"] : [];
}

/** So does a glob that excludes. These exclude every path that parts from the glob's leading folders at some letter. */
function onlyFolder(glob: string): string[] {
  const folder = /^(?:\.?[\w@][\w@.-]*\/)*/.exec(glob)?.[0] ?? "";
  return [...folder].map((letter, at) => `--glob=!/${folder.slice(0, at)}${letter === "/" ? "?" : `[!${letter}]`}*`);
}
