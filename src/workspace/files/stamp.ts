import type { Stats } from "node:fs";

/** Differs once a file has been changed or replaced, as far as its stats can show that. */
export function stampOf({ dev, ino, size, mtimeMs, ctimeMs }: Stats): string {
  return [dev, ino, size, mtimeMs, ctimeMs].join();
}
