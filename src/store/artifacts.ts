import type { Places } from "../core/entries.ts";
import type { Operation } from "../core/store.ts";
import type { TextSize } from "../core/text.ts";
import { shortestQuoted, textsAt } from "./quotes.ts";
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

/** A part is a list of these: text, or a stretch of a quote. With a `runId`, the place is in that run's journal. */
type Piece = string | [source: Source, start: number, end: number, runId?: string];

export function ownerOf(artifactId: string): string {
  return artifactId.slice(0, artifactId.indexOf("."));
}

export function passagesOf({ text }: Artifact): readonly (string | Quote)[] {
  return typeof text === "string" ? [text] : text;
}

/** A call that is run again after a crash replaces what it banked before. */
export function* putArtifact(artifact: Artifact, placeOf?: Places): Operation<void> {
  const { id, host, session } = artifact;
  const { parts, size } = cut(passagesOf(artifact), placeOf);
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

function cut(passages: readonly (string | Quote)[], placeOf?: Places): { parts: Piece[][]; size: number } {
  const parts: Piece[][] = [[]];
  let size = 0;
  for (const passage of passages) {
    const length = typeof passage === "string" ? passage.length : passage.chars;
    const place = typeof passage === "string" && length >= shortestQuoted ? placeOf?.(passage) : undefined;
    const stretch = (start: number, end: number): Piece => {
      if (typeof passage !== "string") return [passage.source, start, end];
      if (!place) return passage.slice(start, end);
      return place.runId ? [place.seq, start, end, place.runId] : [place.seq, start, end];
    };
    for (let start = 0; start < length; ) {
      if (size === parts.length * partChars) parts.push([]);
      const end = Math.min(length, start + parts.length * partChars - size);
      parts.at(-1)?.push(stretch(start, end));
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
    if (
      Array.isArray(last) &&
      Array.isArray(piece) &&
      last[0] === piece[0] &&
      last[3] === piece[3] &&
      last[2] === piece[1]
    )
      last[2] = piece[2];
    else joined.push(piece);
  }
  return joined;
}

function* spellOut(owner: string, pieces: Piece[]): Operation<string> {
  const places = new Map<string, number[]>();
  for (const piece of pieces) {
    if (typeof piece === "string" || typeof piece[0] === "string") continue;
    const runId = piece[3] ?? owner;
    places.set(runId, [...(places.get(runId) ?? []), piece[0]]);
  }
  const journals = new Map<string, Map<number, string>>();
  for (const [runId, seqs] of places) journals.set(runId, yield* textsAt(runId, seqs));

  const texts: string[] = [];
  for (const piece of pieces) {
    if (typeof piece === "string") texts.push(piece);
    else {
      const [source, start, end, runId = owner] = piece;
      const quoted =
        typeof source === "number"
          ? journals.get(runId)?.get(source)?.slice(start, end)
          : (yield* sliceArtifact(source, start, end))?.text;
      // What has been pruned leaves blanks, so that offsets hold.
      texts.push(quoted ?? " ".repeat(end - start));
    }
  }
  return texts.join("");
}
