import type { ResultEntry } from "../core/entries.ts";
import type { Operation } from "../core/store.ts";
import type { TextSize } from "../core/text.ts";
import { readJournal } from "./entries.ts";
import { all, execute } from "./sql.ts";

/** Stored in parts of this many characters, so that a page costs the page. Part of the store's format. */
const partChars = 32_768;

/** Where the artifact's run has stored a tool result: a place in its journal, or another artifact. */
type Source = number | string;

/** A tool result that need not be stored again. */
export interface Quote extends TextSize {
  source: Source;
  /** Enough of its start for a preview. */
  opening: string;
}

export interface Artifact {
  /** `<owner>.<name>`. */
  id: string;
  host: string;
  session: string;
  text: string | readonly (string | Quote)[];
}

/** A part is a list of these: text, or a stretch of a quoted result. */
type Piece = string | [source: Source, start: number, end: number];

export function ownerOf(artifactId: string): string {
  return artifactId.slice(0, artifactId.indexOf("."));
}

export function passagesOf({ text }: Artifact): readonly (string | Quote)[] {
  return typeof text === "string" ? [text] : text;
}

/** A call that is run again after a crash replaces what it banked before. */
export function* putArtifact(artifact: Artifact): Operation<void> {
  const { id, host, session } = artifact;
  const { parts, size } = cut(passagesOf(artifact));
  for (const [part, pieces] of parts.entries()) {
    yield* execute(
      `INSERT INTO artifacts (id, part, host, session, size, body) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT (id, part) DO UPDATE SET size = excluded.size, body = excluded.body`,
      id,
      part,
      host,
      session,
      size,
      JSON.stringify(pieces),
    );
  }
}

function cut(passages: readonly (string | Quote)[]): { parts: Piece[][]; size: number } {
  const parts: Piece[][] = [[]];
  let size = 0;
  for (const passage of passages) {
    const length = typeof passage === "string" ? passage.length : passage.chars;
    for (let start = 0; start < length; ) {
      if (size === parts.length * partChars) parts.push([]);
      const end = Math.min(length, start + parts.length * partChars - size);
      parts.at(-1)?.push(typeof passage === "string" ? passage.slice(start, end) : [passage.source, start, end]);
      size += end - start;
      start = end;
    }
  }
  return { parts, size };
}

export interface ArtifactSlice extends Artifact {
  text: string;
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
  const pieces = rejoin(parts.flatMap((part) => JSON.parse(part.body)));
  const text = yield* spellOut(ownerOf(id), pieces);
  return { id, ...whole, text: text.slice(start - first * partChars, end - first * partChars) };
}

/** Makes one piece of a quote that runs through several parts, so that it is looked up once. */
function rejoin(pieces: Piece[]): Piece[] {
  const joined: Piece[] = [];
  for (const piece of pieces) {
    const last = joined.at(-1);
    if (Array.isArray(last) && Array.isArray(piece) && last[0] === piece[0]) last[2] = piece[2];
    else joined.push(piece);
  }
  return joined;
}

function* spellOut(runId: string, pieces: Piece[]): Operation<string> {
  const places = pieces.flatMap((piece) => (typeof piece[0] === "number" ? piece[0] : [])).sort((a, b) => a - b);
  const [lowest = 0] = places;
  const entries = places.length > 0 ? yield* readJournal(runId, lowest, (places.at(-1) ?? 0) - lowest + 1) : [];
  const texts: string[] = [];
  for (const piece of pieces) {
    if (typeof piece === "string") texts.push(piece);
    else {
      const [source, start, end] = piece;
      if (typeof source === "number") texts.push((entries[source - lowest] as ResultEntry).text.slice(start, end));
      else texts.push(((yield* sliceArtifact(source, start, end)) as ArtifactSlice).text);
    }
  }
  return texts.join("");
}
