import { clip } from "../../core/text.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import type { Boundary } from "../access/boundary.ts";
import { statOrdinary } from "../files/text-file.ts";
import { inputOf, pathField } from "../input.ts";
import { workspaceLimits } from "../limits.ts";
import { listing, printable } from "./listing.ts";
import { ripgrep } from "./ripgrep.ts";
import { globField, select } from "./selection.ts";

interface ListInput {
  path?: string;
  glob?: string;
  offset?: number;
}

export function listFilesTool(boundary: Boundary): ToolDefinition {
  return {
    description: "List the files under a folder (default: the whole workspace).",
    inputSchema: inputOf({ path: pathField, glob: globField, offset: { type: "integer", minimum: 0 } }),
    idempotent: true,
    readOnly: true,
    execute: ({ path = ".", glob, offset = 0 }: ListInput, context) =>
      boundary.enter(path, "reading", context, async (place) => {
        await statOrdinary(place);
        const { flags, includes } = await select(place, glob);
        const output = await ripgrep(place.root, ["--files", ...flags], [place.name], context.abortSignal);
        const found = output.split("\0").slice(0, -1);
        const names = found
          .map((name) => name.slice("./".length))
          .filter(includes)
          .sort();
        const page = names.slice(offset, offset + workspaceLimits.listedFiles).map(printable);
        return listing(page, offset, names.length, "files", () => narrowing(names, place.name));
      }),
  };
}

/** The first page of a large tree shows one corner of it, so the footer maps the rest. */
function narrowing(names: string[], parent: string): string {
  const sizes = new Map<string, number>();
  for (const name of names) {
    const folder = name.slice(0, name.indexOf("/", parent.length + 1) + 1);
    if (folder) sizes.set(folder, (sizes.get(folder) ?? 0) + 1);
  }
  const largest = [...sizes].sort((a, b) => b[1] - a[1]).slice(0, 30);
  const folders = largest.map(([folder, size]) => `${printable(folder)} (${size})`).join(", ");
  return folders ? `Or narrow by glob or path: ${clip(folders, 1_200)}` : "Or narrow by glob.";
}
