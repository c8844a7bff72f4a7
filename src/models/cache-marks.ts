import type { SentMessage, SentPart, WireRequest } from "./wire.ts";

/**
 * Where a request is marked for a provider that caches only up to a marker. A message stands for its end. With the
 * marker on the system prompt these are at most four, which is all that Anthropic allows.
 */
export type CacheMarks = ReadonlySet<SentMessage | SentPart>;

export const noMarks: CacheMarks = new Set();

/** The marks for a provider that finds the end of a conversation by itself, and needs only what workers share. */
export function sharedMarks({ messages }: WireRequest): CacheMarks {
  const end = sharedEnd(messages);
  return end ? new Set([end]) : noMarks;
}

export function allMarks({ messages, tools }: WireRequest): CacheMarks {
  const shared = sharedEnd(messages);
  // Anthropic looks back only 20 blocks from each marker, so the end of the previous request is marked again.
  const previousEnd = messages[messages.findLastIndex(({ role }) => role === "assistant") - 1];
  // A worker with no tools takes no second step, so nothing would read its item back.
  const end = shared && tools.length === 0 ? undefined : messages.at(-1);
  return new Set([shared, previousEnd, end].filter((mark) => mark !== undefined));
}

/**
 * Workers that start together differ only in their last text: an item after their common task, or a task after the
 * conversation that they were forked from. What they share ends just before it.
 */
function sharedEnd(messages: readonly SentMessage[]): SentMessage | SentPart | undefined {
  const last = messages.at(-1);
  if (last?.role !== "user") return undefined;
  const parts = spokenParts(last.content);
  const own = parts.findLastIndex((part, index) => part.type === "text" && parts[index + 1]?.type !== "file");
  if (own > 0) return parts[own - 1];
  const before = messages.at(-2);
  return own === 0 && before?.role !== "assistant" ? before : undefined;
}

/** Providers refuse a text part that is blank. */
export function spokenParts(content: readonly SentPart[]): SentPart[] {
  return content.filter((part) => part.type === "file" || part.text.trim());
}
