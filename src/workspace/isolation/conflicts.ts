import { lutimesSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileAt } from "../git/snapshot.ts";

/** What a worker reads on the markers. They also tell these markers from any that a file only quotes. */
export const workerLabels = ["OTHERS_CHANGES", "YOUR_CHANGES"] as const;
const marker = new RegExp(`^(?:<{7,} ${workerLabels[0]}|>{7,} ${workerLabels[1]})`, "m");

/** Some conflicts have no markers. A time long past shows that the worker has not dealt with such a file. */
const untouched = new Date("2001-01-01T00:00:00Z");

export function markUnmended(folder: string, paths: string[]): void {
  for (const path of paths) if (fileAt(folder, path)) lutimesSync(join(folder, path), untouched, untouched);
}

/** Which of the files that were in conflict still are. */
export function unmended(folder: string, paths: string[]): string[] {
  return paths.filter((path) => fileAt(folder, path)?.mtimeMs === untouched.getTime() || hasMarkers(folder, path));
}

function hasMarkers(folder: string, path: string): boolean {
  return !!fileAt(folder, path)?.isFile() && marker.test(readFileSync(join(folder, path), "latin1"));
}

/** What a worker is told when its work does not merge. It is told `again` if it has answered without mending. */
export function conflictNote(folder: string, paths: string[], nameOf: (path: string) => string, again = false): string {
  const marked = paths.filter((path) => hasMarkers(folder, path));
  const others = paths.filter((path) => !marked.includes(path));
  const list = (some: string[]): string => some.map(nameOf).join(", ");
  return [
    again
      ? "None of your work will be merged unless you mend this now."
      : "Your work is not merged yet: others changed the same files, and their changes are now in yours.",
    marked.length > 0 &&
      `Conflict markers are ${again ? "still " : ""}in ${list(marked)}. Read each file, keep what both sides meant, and remove the markers.`,
    others.length > 0 &&
      `These conflict without markers, being binary, or moved or deleted by one side: ${list(others)}. Write or delete each as it should be.`,
    "Then run your checks again, and give your whole answer again.",
  ]
    .filter(Boolean)
    .join(" ");
}
