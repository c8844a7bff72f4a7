import type { Operation } from "../core/store.ts";
import { all, execute } from "./sql.ts";

/** Stored in parts of this many characters, so that a page costs the page. Part of the store's format. */
const partChars = 32_768;

export interface Artifact {
  id: string;
  host: string;
  session: string;
  text: string;
}

/** A call that is run again after a crash replaces what it banked before. */
export function* putArtifact({ id, host, session, text }: Artifact): Operation<void> {
  for (let part = 0; part === 0 || part * partChars < text.length; part++) {
    yield* execute(
      `INSERT INTO artifacts (id, part, host, session, size, body) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT (id, part) DO UPDATE SET size = excluded.size, body = excluded.body`,
      id,
      part,
      host,
      session,
      text.length,
      JSON.stringify(text.slice(part * partChars, (part + 1) * partChars)),
    );
  }
}

export interface ArtifactSlice extends Artifact {
  /** Of the whole artifact. */
  size: number;
}

/** The characters from `start` up to `end`. */
export function* sliceArtifact(id: string, start = 0, end = 2 ** 40): Operation<ArtifactSlice | undefined> {
  const [whole] = yield* all<{ host: string; session: string; size: number }>(
    "SELECT host, session, size FROM artifacts WHERE id = ? AND part = 0",
    id,
  );
  if (!whole) return undefined;
  const first = Math.floor(Math.min(start, whole.size) / partChars);
  const parts = yield* all<{ body: string }>(
    "SELECT body FROM artifacts WHERE id = ? AND part >= ? AND part <= ? ORDER BY part",
    id,
    first,
    // Parts past the end may be left from a longer text that this one replaced.
    Math.ceil(Math.min(end, whole.size) / partChars) - 1,
  );
  const text = parts.map((part) => JSON.parse(part.body)).join("");
  return { id, ...whole, text: text.slice(start - first * partChars, end - first * partChars) };
}
