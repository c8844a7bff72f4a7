import type { Stats } from "node:fs";
import { open } from "node:fs/promises";
import type { CheckedPath } from "../access/boundary.ts";
import { workspaceLimits } from "../limits.ts";
import { type Block, IndexedText, indexText, type TextIndex } from "./indexed-text.ts";
import { stampOf } from "./stamp.ts";
import { loadBytes, readFlags, statOrdinary, versionOf } from "./text-file.ts";

interface Entry {
  index: TextIndex;
  /** The stats that vouch for the index, if any can. */
  stamp: string | undefined;
}

type Work = (file: IndexedText) => Promise<string>;

class Outdated extends Error {}

/**
 * Keeps the indexes of the long files that were read last. The text itself always comes from the disk, and must hash
 * as it did when it was indexed.
 */
export class IndexCache {
  readonly #entries = new Map<string, Entry>();

  /** Makes the next read go through the whole file. */
  distrust({ real }: CheckedPath): void {
    const entry = this.#entries.get(real);
    if (entry) entry.stamp = undefined;
  }

  async read(place: CheckedPath, work: Work): Promise<string> {
    const known = this.#entries.get(place.real);
    if (known?.stamp) {
      try {
        this.#keep(place, known);
        return await readInPart(place, known, work);
      } catch (error) {
        if (!(error instanceof Outdated)) throw error;
      }
    }
    const now = Date.now();
    const { bytes, encoding, stats } = await loadBytes(place);
    const version = versionOf(bytes);
    const index = known?.index.version === version ? known.index : indexText(bytes, version);
    // The blocks of a UTF-16 file do not lie on the disk as they were indexed.
    this.#keep(place, { index, stamp: encoding === "utf-8" && isSettled(stats, now) ? stampOf(stats) : undefined });
    return work(new IndexedText(index, ({ from, to }) => bytes.subarray(from, to)));
  }

  #keep({ real }: CheckedPath, entry: Entry): void {
    this.#entries.delete(real);
    if (entry.index.blocks.length > 1) this.#entries.set(real, entry);
    const [oldest = ""] = this.#entries.keys();
    if (this.#entries.size > workspaceLimits.indexedFiles) this.#entries.delete(oldest);
  }
}

async function readInPart(place: CheckedPath, { index, stamp }: Entry, work: Work): Promise<string> {
  if (!(await statOrdinary(place)).isFile()) throw new Outdated();
  const handle = await open(place.real, readFlags);
  const fetch = async ({ from, to, version }: Block): Promise<Buffer> => {
    const { buffer } = await handle.read(Buffer.alloc(to - from), 0, to - from, from);
    if (versionOf(buffer) !== version) throw new Outdated();
    return buffer;
  };
  try {
    // From the open file, since a network disk may answer for a path out of its own cache.
    if (stampOf(await handle.stat()) !== stamp) throw new Outdated();
    return await work(new IndexedText(index, fetch));
  } finally {
    await handle.close();
  }
}

/**
 * A second change within one tick of the disk's clock leaves the same times, so they prove nothing until that tick is
 * over. A disk that keeps whole seconds may tick every two, and the others tick within 16 ms.
 */
function isSettled({ mtimeMs, ctimeMs }: Stats, now: number): boolean {
  return [mtimeMs, ctimeMs].every((time) => now - time > (time % 1000 === 0 ? 2_050 : 50));
}
