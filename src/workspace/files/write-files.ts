import { invalid } from "../../core/checks.ts";
import { encodeText } from "../../core/encoding.ts";
import { LegateError } from "../../core/errors.ts";
import type { ToolContext, ToolDefinition } from "../../core/tool.ts";
import type { CheckedPath } from "../access/boundary.ts";
import { ifMissing } from "../access/real-path.ts";
import { inputOf, pathField } from "../input.ts";
import { writeAtomically } from "./atomic-write.ts";
import type { FileChanges } from "./changes.ts";
import { countLines, usualEnding, withEndingsOf } from "./line-endings.ts";
import type { Span } from "./read-log.ts";
import { checkSize, type Replacement, replaceText } from "./replace-text.ts";
import { loadTextFile, seenVersionOf, type TextFile } from "./text-file.ts";

/** The two tools that change what a file holds. */
export function writeTools(changes: FileChanges): Record<"write_file" | "edit_file", ToolDefinition> {
  const { reads } = changes;
  const claims = ({ path }: { path: string }, context: ToolContext): Promise<string[]> =>
    changes.claims([path], context);

  function checkRead(place: CheckedPath, file: TextFile, context: ToolContext): Span[] {
    if (file.isWhole) return changes.checkRead(place, file.version, context);
    throw invalid(`${place.name} is not UTF-8, so a write would corrupt it. Tell the user.`);
  }

  async function save(
    place: CheckedPath,
    text: string,
    before: TextFile | undefined,
    context: ToolContext,
  ): Promise<string> {
    if (/[\0\p{Surrogate}]/u.test(text)) {
      throw invalid("The text would hold a NUL or half a character. Write it as an escape.");
    }
    const marked = before?.bom && !text.startsWith(before.bom) ? before.bom + text : text;
    const bytes = encodeText(marked, before?.encoding ?? "utf-8");
    checkSize(bytes.length);
    await writeAtomically(place, bytes, before?.stats, context.abortSignal);
    return seenVersionOf(Buffer.from(marked));
  }

  return {
    write_file: {
      description: "Create a file, or replace one that you have read.",
      inputSchema: inputOf({ path: pathField, content: { type: "string" } }, "path", "content"),
      ordered: true,
      requires: ["read_file"],
      claims,
      execute: ({ path, content }: { path: string; content: string }, context) =>
        changes.make(path, context, async (place) => {
          if (path.endsWith("/")) throw invalid(`${path} names a folder. Name a file in it.`);
          const file = await loadTextFile(place).catch(ifMissing);
          const gap = file && checkRead(place, file, context)[0];
          if (gap) {
            const line = countLines(file.text.slice(0, gap[0] + 1));
            const next = `Read on from offset ${line} before you replace it all`;
            throw new LegateError("stale-read", `You have read only part of ${place.name}. ${next}.`);
          }
          const text = file ? withEndingsOf(file.text, content, usualEnding(file.text)) : content;
          reads.record(context.runId, place.name, await save(place, text, file, context), [0, Infinity]);
          return `${file ? "Replaced" : "Created"} ${place.name}.`;
        }),
    },
    edit_file: {
      description: "Replace exact text in a file that you have read. oldText must occur once, unless replaceAll.",
      inputSchema: inputOf(
        {
          path: pathField,
          oldText: { type: "string", minLength: 1 },
          newText: { type: "string" },
          replaceAll: { type: "boolean" },
        },
        "path",
        "oldText",
        "newText",
      ),
      ordered: true,
      requires: ["read_file"],
      claims,
      execute: (input: Replacement & { path: string }, context) =>
        changes.make(input.path, context, async (place) => {
          const file = await loadTextFile(place);
          const readWhole = checkRead(place, file, context).length === 0;
          const [text, count] = replaceText(file.text, input);
          // An edit moves the text, so the parts that were read can no longer be told from the rest.
          const seen: Span = [0, readWhole ? Infinity : 0];
          reads.record(context.runId, place.name, await save(place, text, file, context), seen);
          return `Edited ${place.name}${count > 1 ? ` in ${count} places` : ""}.`;
        }),
    },
  };
}
