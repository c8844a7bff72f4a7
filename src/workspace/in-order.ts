const lastInLine = new Map<string, Promise<unknown>>();

/** Runs the jobs of one key one after another, across every workspace of the process. */
export async function inOrder<T>(key: string, job: () => Promise<T>): Promise<T> {
  const mine = (lastInLine.get(key) ?? Promise.resolve()).then(job, job);
  lastInLine.set(key, mine);
  try {
    return await mine;
  } finally {
    if (lastInLine.get(key) === mine) lastInLine.delete(key);
  }
}
