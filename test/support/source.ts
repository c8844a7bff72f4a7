// Reads the package's own source, for the tests of its architecture.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";
import { parseSync } from "rolldown/utils";

const root = fileURLToPath(new URL("../../src/", import.meta.url));

/** A file of src, with every path given from there. */
export interface Source {
  text: string;
  parsed: ReturnType<typeof parseSync>;
  /** The files that it imports, whether for types, for values or on first use. */
  imports: string[];
}

export const resolveFrom = (file: string, specifier: string) => posix.join(posix.dirname(file), specifier);

function read(file: string): Source {
  const text = readFileSync(root + file, "utf8");
  const parsed = parseSync(file, text);
  if (parsed.errors.length > 0) throw new Error(`${file} does not parse: ${parsed.errors[0]?.message}`);
  const specifiers: string[] = [];
  // Imports, exports from another file, `import()` and import types all have a `source`.
  JSON.stringify(parsed.program, (key, node) => {
    if (key === "source" && typeof node?.value === "string") specifiers.push(node.value);
    return typeof node === "bigint" ? undefined : node;
  });
  const imports = specifiers.filter((path) => /^\..*\.tsx?$/.test(path)).map((path) => resolveFrom(file, path));
  return { text, parsed, imports: [...new Set(imports)] };
}

export const sources: ReadonlyMap<string, Source> = new Map(
  readdirSync(root, { recursive: true, encoding: "utf8" })
    .map((file) => file.replaceAll("\\", "/"))
    .filter((file) => /(?<!\.test|\.d)\.tsx?$/.test(file))
    .sort()
    .map((file) => [file, read(file)]),
);

export interface Export {
  name: string;
  /** Where it is declared. */
  file: string;
  hasDocComment: boolean;
}

/** What a file exports, each followed to its declaration. */
export function exportsOf(file: string, wanted?: string): Export[] {
  const { text, parsed } = sources.get(file) as Source;
  const found = parsed.module.staticExports.flatMap(({ start, entries }) =>
    entries.flatMap(({ exportName: { name }, importName, moduleRequest }): Export[] => {
      if (wanted && name && name !== wanted) return [];
      if (moduleRequest?.value.startsWith("."))
        return exportsOf(resolveFrom(file, moduleRequest.value), name ? (importName.name ?? undefined) : wanted);
      const hasDocComment = /\*\/\s*(\/\/.*\s*)*$/.test(text.slice(Math.max(0, start - 300), start));
      return [{ name: name ?? "default", file, hasDocComment }];
    }),
  );
  // Of a function's overloads, the first has the comment.
  return found.filter((each, index) => found.findIndex(({ name }) => name === each.name) === index);
}
