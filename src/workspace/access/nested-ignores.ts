import { existsSync } from "node:fs";
import { join } from "node:path";
import ignore from "ignore";
import { nameWithin } from "./real-path.ts";
import { ignoreFilesIn } from "./settings.ts";

/**
 * Says which ignore file below `root` closes a name, if one does. Only the folders on the way to a name are looked in,
 * each of them once, so the tree is never walked for this.
 */
export function nestedIgnores(root: string): (name: string) => string | undefined {
  const load = (folder: string) =>
    ignoreFilesIn(folder).map(({ source, patterns }) => ({
      why: `${nameWithin(root, source)} denies it`,
      rules: ignore({ allowRelativePaths: true }).add(patterns.map((pattern) => pattern.normalize())),
    }));
  const byFolder = new Map<string, ReturnType<typeof load>>();
  return (name) => {
    for (let end = name.indexOf("/"); end > 0; end = name.indexOf("/", end + 1)) {
      const [folder, rest] = [name.slice(0, end), name.slice(end + 1)];
      if (!byFolder.has(folder)) {
        if (!existsSync(join(root, folder))) break;
        byFolder.set(folder, load(join(root, folder)));
      }
      const closing = byFolder.get(folder)?.find(({ rules }) => rest && rules.ignores(rest.normalize()));
      if (closing) return closing.why;
    }
    return undefined;
  };
}
