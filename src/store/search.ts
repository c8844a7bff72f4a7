import type { RunSpec } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { boundary, head } from "../core/text.ts";
import { all, columnText, execute } from "./sql.ts";

/** Of a longer task, this much of each end is searched. What tells a worker from its siblings often comes last. */
const endChars = 2000;
const mostWords = 16;
const longestWord = 200;
const runsPerBatch = 100;

/**
 * Drops case and accents. It is done here, since each database has its own idea of case, and on PostgreSQL so has each
 * locale. Capitals come last, because they make one of ß and ss, and of σ and ς.
 */
function fold(text: string): string {
  const plain = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return columnText(plain.toLowerCase().toUpperCase());
}

function endsOf(task: string): string {
  if (task.length <= 2 * endChars) return task;
  return `${head(task, endChars)} ${task.slice(boundary(task, task.length - endChars))}`;
}

/** Stores the words by which a run is found. They have a table of their own, since a run's row is rewritten at each step. */
export function* indexRun(runId: string, workerId: string | null, spec: RunSpec): Operation<void> {
  const { agentId, rootSession, label, task } = spec;
  const names = [runId, workerId, agentId, rootSession, task.startsWith(label) ? "" : label];
  const words = fold(`${names.join(" ")} ${endsOf(task)}`);
  yield* execute("INSERT INTO run_words (run_id, words) VALUES (?, ?)", runId, words);
}

/** Does the same for the runs of a store that had no such table. */
export function* indexStoredRuns(): Operation<void> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const rows: { id: string; workerId: string | null; body: string }[] = yield* all(
      `SELECT id, worker_id AS "workerId", body FROM runs JOIN entries ON run_id = id AND seq = 0
       WHERE id > ? ORDER BY id LIMIT ${runsPerBatch}`,
      after,
    );
    for (const { id, workerId, body } of rows) yield* indexRun(id, workerId, JSON.parse(body).spec);
    after = rows.at(-1)?.id;
  }
}

/** Tests a row of `runs` for every word of `search`. Undefined if it has no words. */
export function hasWords(search: string): [sql: string, ...patterns: string[]] | undefined {
  const words = [...new Set(fold(search).match(/\S+/g))].sort((a, b) => b.length - a.length).slice(0, mostWords);
  if (words.length === 0) return undefined;
  const tests = words.map(() => "words LIKE ? ESCAPE '!'").join(" AND ");
  const patterns = words.map((word) => `%${head(word, longestWord).replace(/[!%_]/g, "!$&")}%`);
  return [`EXISTS (SELECT 1 FROM run_words WHERE run_id = runs.id AND ${tests})`, ...patterns];
}
