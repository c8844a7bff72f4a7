import { invalid } from "../../core/checks.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import type { Boundary } from "../access/boundary.ts";
import { widenPattern } from "../files/look-alikes.ts";
import { statOrdinary } from "../files/text-file.ts";
import { checkText, inputOf, pathField } from "../input.ts";
import { workspaceLimits } from "../limits.ts";
import { listing, printable } from "./listing.ts";
import { ripgrep } from "./ripgrep.ts";
import { globField, select } from "./selection.ts";

interface SearchInput {
  pattern: string;
  path?: string;
  glob?: string;
  ignoreCase?: boolean;
  filesOnly?: boolean;
  offset?: number;
}

interface Hit {
  name: string;
  count: number;
}

type Search = (flags: string[], names: string[]) => Promise<string>;

const { listedFiles, matchColumns, matchOffset, patternChars, shownMatches } = workspaceLimits;
const advice = (): string => "Or narrow the pattern, path or glob.";

/**
 * Searches in two passes. The first counts matches on every core; the second prints lines from only the files of the
 * page. So pages have a fixed order and a true total, and no line of a private file is ever fetched.
 */
export function searchFilesTool(boundary: Boundary): ToolDefinition {
  return {
    description: "Find lines that match a regular expression. Gives path:line:text.",
    inputSchema: inputOf(
      {
        pattern: { type: "string", minLength: 1 },
        path: pathField,
        glob: globField,
        ignoreCase: { type: "boolean" },
        filesOnly: { type: "boolean" },
        offset: { type: "integer", minimum: 0 },
      },
      "pattern",
    ),
    idempotent: true,
    readOnly: true,
    execute: ({ pattern, path = ".", glob, ignoreCase, filesOnly, offset = 0 }: SearchInput, context) =>
      boundary.enter(path, "reading", context, async (place) => {
        checkText(pattern, "pattern", patternChars);
        await statOrdinary(place);
        const matching = [`--regexp=${widenPattern(pattern)}`, "--crlf", "--with-filename", ignoreCase ? "-i" : "-s"];
        const search: Search = (flags, names) =>
          ripgrep(place.root, [...matching, ...flags], names, context.abortSignal);

        const { flags, includes } = await select(place, glob);
        const counts = await search(["--count", ...flags], [place.name]);
        const hits = Array.from(counts.matchAll(/\.\/([^\0]+)\0(\d+)/g), ([, name = "", count]) => ({
          name,
          count: Number(count),
        }))
          .filter(({ name }) => includes(name))
          .sort((a, b) => (a.name < b.name ? -1 : 1));

        if (filesOnly) {
          const page = hits.slice(offset, offset + listedFiles).map((hit) => `${printable(hit.name)} (${hit.count})`);
          return listing(page, offset, hits.length, "matching files", advice);
        }
        if (offset > matchOffset) {
          throw invalid(`Paging ends at offset ${matchOffset}. Narrow the search.`);
        }
        const total = hits.reduce((sum, { count }) => sum + count, 0);
        return listing(await matchingLines(hits, offset, search), offset, total, "matches", advice);
      }),
  };
}

async function matchingLines(hits: Hit[], offset: number, search: Search): Promise<string[]> {
  const names: string[] = [];
  let skip = offset;
  let passed = 0;
  for (const { name, count } of hits) {
    if (passed >= offset + shownMatches) break;
    passed += count;
    if (passed <= offset) skip -= count;
    else names.push(name);
  }
  if (names.length === 0) return [];
  const shape = ["--column", "--text", `--max-columns=${matchColumns}`, "--max-columns-preview"];
  const output = await search([...shape, "--threads=1", `--max-count=${skip + shownMatches}`], names);
  return [...output.matchAll(/\.\/([^\0]+)\0(\d+):(\d+):([^\n]*)\n/g)]
    .slice(skip, skip + shownMatches)
    .map(([, name = "", line, column, text = ""]) => {
      const shown = text
        .trimEnd()
        .replace(
          / \[\.\.\. \d+ more match(?:es)?\]$|\[\.\.\. omitted end of long line\]$/,
          ` [cut; match near column ${column}]`,
        );
      return `${printable(name)}:${line}:${text.includes("\0") ? "[binary]" : shown}`;
    });
}
