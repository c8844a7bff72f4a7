let processTag: string | undefined;
let latest = 0;
let latestText = "";
let sequence = 0;

function base36(value: number, width: number): string {
  return value.toString(36).padStart(width, "0");
}

/** Sixteen characters that sort by time, so that new rows land side by side in every index. No secret. */
export function newId(): string {
  processTag ??= base36(Math.floor(Math.random() * 36 ** 6), 6);
  const now = Date.now();
  if (now > latest || ++sequence === 36 ** 2) {
    latest = Math.max(now, latest + 1);
    latestText = base36(latest, 8);
    sequence = 0;
  }
  return latestText + base36(sequence, 2) + processTag;
}
