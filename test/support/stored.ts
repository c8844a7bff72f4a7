import type { Legate } from "legate";

/** Every journal and report in a host's store, as one text. */
export async function storedText({ operator }: Legate) {
  const texts: unknown[] = [];
  for (const { runId } of await operator.listRuns({ limit: 10_000 })) {
    const entries = await operator.readJournal(runId);
    texts.push(await operator.getRun(runId), entries);
    for (const entry of entries) {
      const artifactId =
        entry.type === "outcome" ? entry.outcome.report?.artifactId : entry.type === "result" && entry.artifactId;
      if (artifactId) texts.push(await operator.readPage(artifactId, { limit: 200_000 }));
    }
  }
  return JSON.stringify(texts);
}
