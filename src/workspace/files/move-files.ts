import { lstat, mkdir, rename, unlink } from "node:fs/promises";
import { dirname } from "node:path";
import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import type { CheckedPath } from "../access/boundary.ts";
import { ifMissing } from "../access/real-path.ts";
import { inputOf, pathField } from "../input.ts";
import type { FileChanges } from "./changes.ts";
import { loadMedia } from "./media.ts";
import { loadTextFile } from "./text-file.ts";

/** The two tools that change where a file is, or whether it is. */
export function moveTools(changes: FileChanges): Record<"move_file" | "delete_file", ToolDefinition> {
  const { reads } = changes;
  return {
    move_file: {
      description: "Move or rename a file. It replaces none.",
      inputSchema: inputOf({ from: pathField, to: pathField }, "from", "to"),
      ordered: true,
      claims: ({ from, to }: { from: string; to: string }, context) => changes.claims([from, to], context),
      execute: ({ from, to }: { from: string; to: string }, context) =>
        changes.makeBetween(from, to, context, async (source, target) => {
          await checkIsFile(source);
          if (to.endsWith("/")) throw invalid(`${to} names a folder. Give the file's whole new path.`);
          if (await lstat(target.written).catch(ifMissing))
            throw invalid(`${to} exists. Delete it, or choose another path.`);
          await mkdir(dirname(target.real), { recursive: true });
          await rename(source.real, target.real);
          reads.recordMove(context.runId, source.name, target.name);
          return `Moved ${source.name} to ${target.name}.`;
        }),
    },
    delete_file: {
      description: "Delete a file that you have read.",
      inputSchema: inputOf({ path: pathField }, "path"),
      ordered: true,
      requires: ["read_file"],
      claims: ({ path }: { path: string }, context) => changes.claims([path], context),
      execute: ({ path }: { path: string }, context) =>
        changes.make(path, context, async (place) => {
          await checkIsFile(place);
          const version = await textVersionOf(place);
          if (version) changes.checkRead(place, version, context);
          await unlink(place.real);
          reads.recordAbsence(context.runId, place.name);
          return `Deleted ${place.name}.`;
        }),
    },
  };
}

/** The tools follow links, so they would move or delete what a link points to. */
async function checkIsFile({ written, name }: CheckedPath): Promise<void> {
  const stats = await lstat(written);
  if (stats.isSymbolicLink()) throw invalid(`That is a link to ${name}. Use a command to move or delete a link.`);
  if (!stats.isFile()) throw invalid(`${name || "."} is not a file. Name each file of a folder.`);
}

/** What cannot be read as text need not have been. */
async function textVersionOf(place: CheckedPath): Promise<string | undefined> {
  try {
    return (await loadMedia(place)) ? undefined : (await loadTextFile(place)).version;
  } catch (error) {
    if (LegateError.is(error, "invalid-input")) return undefined;
    throw error;
  }
}
