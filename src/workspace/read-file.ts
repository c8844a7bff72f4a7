import { invalid } from "../core/checks.ts";
import { boundary as characterBoundary } from "../core/text.ts";
import type { ToolDefinition } from "../core/tool.ts";
import type { Boundary } from "./boundary.ts";
import { inOrder } from "./in-order.ts";
import { inputOf, pathField } from "./input.ts";
import { workspaceLimits } from "./limits.ts";
import { countLines, withLf } from "./line-endings.ts";
import type { ReadLog } from "./read-log.ts";
import { loadTextFile } from "./text-file.ts";

interface ReadInput {
  path: string;
  offset?: number;
  limit?: number;
  column?: number;
}

interface Page {
  from: number;
  to: number;
  footer: string;
}

export function readFileTool(boundary: Boundary, reads: ReadLog | undefined): ToolDefinition {
  return {
    description: "Read a text file. Long files come in pages.",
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
    execute: (input: ReadInput, context) =>
      boundary.enter(input.path, context, (place) =>
        // In line with the writes, or a slow read could put an old version on record after the run's own edit.
        inOrder(place.real, async () => {
          const { text, version, isUtf8 } = await loadTextFile(place);
          const { from, to, footer } = pageOf(text, input);
          reads?.record(context.runId, place.real, version, [from, to < text.length ? to : Infinity]);
          const warning = isUtf8 ? "" : "\n[Not UTF-8: \uFFFD stands for unreadable bytes.]";
          return text ? withLf(text.slice(from, to)) + footer + warning : "[The file is empty.]";
        }),
      ),
  };
}

function pageOf(text: string, { offset, limit = Infinity, column }: ReadInput): Page {
  const first = offset || 1;
  const total = countLines(text);
  if (first > Math.max(total, 1)) {
    throw invalid(`The file has ${total} lines. Use an offset within them.`);
  }
  const nextLine = (index: number): number => text.indexOf("\n", index) + 1 || text.length;
  let lineStart = 0;
  for (let line = 1; line < first; line++) lineStart = nextLine(lineStart);
  const from = characterBoundary(text, Math.min(lineStart + (column || 1) - 1, nextLine(lineStart) - 1));
  const furthest = from + workspaceLimits.pageChars;

  let to = nextLine(from);
  if (to > furthest) {
    const cut = characterBoundary(text, furthest);
    const where = `offset ${first}, column ${cut - lineStart + 1}`;
    return { from, to: cut, footer: `\n[Line ${first} of ${total} has ${to - lineStart} characters. Next: ${where}.]` };
  }
  let last = first;
  for (; last - first + 1 < limit && last < total && nextLine(to) <= furthest; last++) to = nextLine(to);
  return { from, to, footer: last < total ? `[Lines ${first}-${last} of ${total}. Next: offset ${last + 1}.]` : "" };
}
