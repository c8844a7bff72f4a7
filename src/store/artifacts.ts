import type { ResultEntry } from "../core/entries.ts";
import type { Operation } from "../core/store.ts";
import { readJournal } from "./leases.ts";
import { all, execute } from "./sql.ts";

/** Stored in parts of this many characters, so that a page costs the page. Part of the store's format. */
const partChars = 32_768;

/** A tool result that the journal of the artifact's run holds at `seq`, and that need not be stored again. */
export interface Quote {
  seq: number;
  text: string;
}

export interface Artifact {
  /** `<owner>.<name>`. */
  id: string;
  host: string;
  session: string;
  text: string | readonly (string | Quote)[];
}

/** A part is a list of these: text, or a stretch of a quoted result. */
type Piece = string | [seq: number, start: number, end: number];

export function textsOf({ text }: Artifact): string[] {
  return typeof text === "string" ? [text] : text.map((each) => (typeof each === "string" ? each : each.text));
}

/** A call that is run again after a crash replaces what it banked before. */
export function* putArtifact({ id, host, session, text }: Artifact): Operation<void> {
  const { parts, size } = cut(typeof text === "string" ? [text] : text);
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

function cut(sources: readonly (string | Quote)[]): { parts: Piece[][]; size: number } {
  const parts: Piece[][] = [[]];
  let size = 0;
  for (const source of sources) {
    const { length } = typeof source === "string" ? source : source.text;
    for (let start = 0; start < length; ) {
      if (size === parts.length * partChars) parts.push([]);
      const end = Math.min(length, start + parts.length * partChars - size);
      parts.at(-1)?.push(typeof source === "string" ? source.slice(start, end) : [source.seq, start, end]);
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
  const pieces: Piece[] = parts.flatMap((part) => JSON.parse(part.body));
  const text = yield* spellOut(id.slice(0, id.indexOf(".")), pieces);
  return { id, ...whole, text: text.slice(start - first * partChars, end - first * partChars) };
}

function* spellOut(runId: string, pieces: Piece[]): Operation<string> {
  const places = pieces.flatMap((piece) => (typeof piece === "string" ? [] : piece[0])).sort((a, b) => a - b);
  const [lowest = 0] = places;
  const entries = places.length > 0 ? yield* readJournal(runId, lowest, (places.at(-1) ?? 0) - lowest + 1) : [];
  const texts = pieces.map((piece) => {
    if (typeof piece === "string") return piece;
    const [seq, start, end] = piece;
    return (entries[seq - lowest] as ResultEntry).text.slice(start, end);
  });
  return texts.join("");
}
