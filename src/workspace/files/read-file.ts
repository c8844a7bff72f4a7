import { invalid } from "../../core/checks.ts";
import { boundary as characterBoundary } from "../../core/text.ts";
import { callFacts, type ToolContext, type ToolDefinition } from "../../core/tool.ts";
import type { Boundary, CheckedPath } from "../access/boundary.ts";
import { inOrder } from "../in-order.ts";
import { inputOf, pathField } from "../input.ts";
import { workspaceLimits } from "../limits.ts";
import { IndexCache } from "./index-cache.ts";
import type { IndexedText } from "./indexed-text.ts";
import { withLf } from "./line-endings.ts";
import { forModel, loadMedia, type MediaFile } from "./media.ts";
import type { ReadLog } from "./read-log.ts";

interface ReadInput {
  path: string;
  offset?: number;
  limit?: number;
  column?: number;
}

interface Page {
  from: number;
  to: number;
  text: string;
}

/** `elsewhere` gives the way to a file that may be read although it lies outside the workspace. */
export function readFileTool(
  boundary: Boundary,
  reads: ReadLog | undefined,
  elsewhere: (path: string) => Boundary | undefined,
): ToolDefinition {
  const indexes = new IndexCache();

  async function read(
    place: CheckedPath,
    input: ReadInput,
    context: ToolContext,
    log: ReadLog | undefined,
  ): Promise<string | MediaFile> {
    const media = await loadMedia(place);
    if (media) return media;
    // Reading from the top is how a run answers `stale-read`, so it takes nothing on trust.
    if ((input.offset || 1) === 1 && (input.column || 1) === 1) indexes.distrust(place);
    return indexes.read(place, async (file) => {
      const { seenVersion, length, isUtf8 } = file.index;
      const { from, to, text } = await pageOf(file, input, !!context[callFacts]?.byModel);
      log?.record(context.runId, place.name, seenVersion, [from, to < length ? to : Infinity]);
      return isUtf8 ? text : `${text}\n[Not UTF-8: \uFFFD stands for unreadable bytes.]`;
    });
  }

  return {
    description: "Read a text file, an image or a PDF. Text comes in pages, with a number and a tab before each line.",
    inputSchema: inputOf(
      {
        path: pathField,
        offset: { type: "integer", minimum: 0, description: "First line, from 1" },
        limit: { type: "integer", minimum: 1, description: "Number of lines" },
        column: { type: "integer", minimum: 0, description: "Only to go on in a cut line" },
      },
      "path",
    ),
    idempotent: true,
    readOnly: true,
    toModelOutput: ({ output }: { output: string | MediaFile }) => forModel(output),
    execute(input: ReadInput, context) {
      const outer = elsewhere(input.path);
      const log = outer ? undefined : reads;
      return (outer ?? boundary).enter(input.path, "reading", context, (place) =>
        // In line with the writes, or a slow read could put an old version on record after the run's own edit.
        inOrder(place.real, () =>
          read(place, input, context, log).catch((error) => {
            if (error.code === "ENOENT") log?.recordAbsence(context.runId, place.name);
            throw error;
          }),
        ),
      );
    },
  };
}

/** A model is given each line's number and a tab before it. A program gets the text alone. */
async function pageOf(
  file: IndexedText,
  { offset, limit = Infinity, column }: ReadInput,
  isNumbered: boolean,
): Promise<Page> {
  const first = offset || 1;
  const { lines: total, length } = file.index;
  if (first > Math.max(total, 1)) {
    throw invalid(`The file has ${total} lines. Use an offset within them.`);
  }
  if (length === 0) return { from: 0, to: 0, text: "[The file is empty.]" };
  const [lineStart, lineEnd] = [await file.startOf(first), await file.startOf(first + 1)];
  const asked = Math.min(lineStart + (column || 1) - 1, lineEnd - 1);
  // Offsets from here on are within `near`, which has a character to spare at each end.
  const base = Math.max(asked - 1, 0);
  const near = await file.slice(base, asked + workspaceLimits.pageChars + 1);
  const from = characterBoundary(near, asked - base);
  const furthest = from + workspaceLimits.pageChars;
  const numbered = (text: string): string => {
    let line = first;
    return isNumbered ? text.replace(/[^\n]*\n|[^\n]+/g, (content) => `${line++}\t${content}`) : text;
  };
  const page = (to: number, footer: string): Page => ({
    from: base + from,
    to: base + to,
    text: numbered(withLf(near.slice(from, to))) + footer,
  });

  let to = lineEnd - base;
  if (to > furthest) {
    const cut = characterBoundary(near, furthest);
    const where = `offset ${first}, column ${base + cut - lineStart + 1}`;
    return page(cut, `\n[Line ${first} of ${total} has ${lineEnd - lineStart} characters. Next: ${where}.]`);
  }
  const nextLine = (index: number): number => near.indexOf("\n", index) + 1 || near.length;
  let last = first;
  const numberChars = isNumbered ? `${total}\t`.length : 0;
  const fits = (): boolean => nextLine(to) + (last - first + 1) * numberChars <= furthest;
  for (; last - first + 1 < limit && last < total && fits(); last++) to = nextLine(to);
  return page(to, last < total ? `[Lines ${first}-${last} of ${total}. Next: offset ${last + 1}.]` : "");
}
