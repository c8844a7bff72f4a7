import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { ToolContext, ToolDefinition } from "../../core/tool.ts";
import type { Boundary, Place } from "../access/boundary.ts";
import { ifMissing, lineage } from "../access/real-path.ts";
import { inOrder } from "../in-order.ts";
import { inputOf, pathField } from "../input.ts";
import { writeAtomically } from "./atomic-write.ts";
import { claimsOn } from "./claims.ts";
import { encodeText } from "./encoding.ts";
import { countLines, usualEnding, withEndingsOf } from "./line-endings.ts";
import type { ReadLog, Span } from "./read-log.ts";
import { checkSize, type Replacement, replaceText } from "./replace-text.ts";
import { loadTextFile, type TextFile, versionOf } from "./text-file.ts";

/** The two tools that change files. */
export function writeTools(boundary: Boundary, reads: ReadLog): Record<"write_file" | "edit_file", ToolDefinition> {
  const claims = ({ path }: { path: string }): Promise<string[]> =>
    boundary.enter(path, "writing", undefined, (place) => claimsOn(place.real));

  /** A run's changes apply in the order that it asked for them, and a file takes one change at a time. */
  function change(path: string, context: ToolContext, work: (place: Place) => Promise<string>): Promise<string> {
    return inOrder(`run:${context.runId}`, () =>
      boundary.enter(path, "writing", context, (place) => {
        context.abortSignal.throwIfAborted();
        refuseGitFolder(place);
        return inOrder(place.real, () => {
          if (!reads.expects(context.runId, place.name) || existsSync(place.real)) return work(place);
          const next = "Find where it went. To create it anew, read it once more first";
          throw new LegateError("stale-read", `${place.name} was moved or deleted since you read it. ${next}.`);
        });
      }),
    );
  }

  /** Refuses unless the run has read this version of the file, and gives the parts that it skipped. */
  function checkRead({ name }: Place, file: TextFile, { runId }: ToolContext): Span[] {
    if (!file.isWhole) {
      throw invalid(`${name} is not UTF-8, so a write would corrupt it. Tell the user.`);
    }
    const unread = reads.unread(runId, name, file.version);
    if (unread) return unread;
    throw new LegateError("stale-read", `You have not read what ${name} now holds. Read it, then make the change.`);
  }

  async function save(place: Place, text: string, before: TextFile | undefined, context: ToolContext): Promise<string> {
    if (/[\0\p{Surrogate}]/u.test(text)) {
      throw invalid("The text would hold a NUL or half a character. Write it as an escape.");
    }
    const marked = before?.bom && !text.startsWith(before.bom) ? before.bom + text : text;
    const bytes = encodeText(marked, before?.encoding ?? "utf-8");
    checkSize(bytes.length);
    await writeAtomically(place, bytes, before?.stats, context.abortSignal);
    return versionOf(Buffer.from(marked));
  }

  return {
    write_file: {
      description: "Create a file, or replace one that you have read.",
      inputSchema: inputOf({ path: pathField, content: { type: "string" } }, "path", "content"),
      ordered: true,
      requires: ["read_file"],
      claims,
      execute: ({ path, content }: { path: string; content: string }, context) =>
        change(path, context, async (place) => {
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
        change(input.path, context, async (place) => {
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

/** Git runs what its hooks and config say, and its folder need not be called `.git`. */
function refuseGitFolder({ real, name }: Place): void {
  for (const folder of lineage(dirname(real))) {
    if (["HEAD", "objects", "refs"].every((entry) => existsSync(join(folder, entry)))) {
      throw new LegateError("not-allowed", `${name} is off limits: it is internal to git. Go on without it.`);
    }
  }
}
