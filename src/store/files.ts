import type { FilePart } from "../core/messages.ts";
import type { Operation } from "../core/store.ts";
import { allIn } from "./lists.ts";
import { execute, lock, one } from "./sql.ts";

/** A file that a run is given. Its bytes are left out if the store is known to have them. */
export interface GivenFile {
  part: FilePart;
  base64?: string;
}

/** Keeps the files for as long as the run is kept. An id is a digest, so a session stores each file once. */
export function* putFiles(runId: string, host: string, session: string, files: readonly GivenFile[]): Operation<void> {
  for (const { part, base64 } of files.toSorted((a, b) => (a.part.id < b.part.id ? -1 : 1))) {
    yield* lock("file", part.id);
    yield* execute("INSERT INTO file_uses (run_id, file_id) VALUES (?, ?) ON CONFLICT DO NOTHING", runId, part.id);
    if (base64 === undefined || (yield* one("SELECT 1 FROM files WHERE id = ?", part.id))) continue;
    const row = [part.id, host, session, JSON.stringify(part), base64];
    yield* execute("INSERT INTO files (id, host, session, part, body) VALUES (?, ?, ?, ?, ?)", ...row);
  }
}

interface StoredFile<Part> {
  host: string;
  session: string;
  /** A run that was given it: one of the conversation that asks, if there is one. */
  holder: string;
  part: Part;
}

export function* findFile(id: string, conversation = ""): Operation<StoredFile<FilePart> | undefined> {
  const sql = `SELECT host, session, part, COALESCE(
      (SELECT run_id FROM file_uses JOIN runs ON runs.id = run_id
        WHERE file_id = files.id AND COALESCE(conversation, turn_id) = ? LIMIT 1),
      (SELECT MAX(run_id) FROM file_uses WHERE file_id = files.id)) AS holder
    FROM files WHERE id = ?`;
  const row = yield* one<StoredFile<string>>(sql, conversation, id);
  return row && { ...row, part: JSON.parse(row.part) };
}

/** In base64. */
export function* readFileBody(id: string): Operation<string | undefined> {
  return (yield* one<{ body: string }>("SELECT body FROM files WHERE id = ?", id))?.body;
}

/** Deletes the files that no other run uses. */
export function* dropFileUses(runIds: readonly string[]): Operation<void> {
  const used = yield* allIn<{ id: string }>(
    runIds,
    "DELETE FROM file_uses WHERE run_id IN (...) RETURNING file_id AS id",
  );
  for (const id of new Set(used.map((row) => row.id).sort())) {
    yield* lock("file", id);
    yield* execute("DELETE FROM files WHERE id = ? AND NOT EXISTS (SELECT 1 FROM file_uses WHERE file_id = ?)", id, id);
  }
}
