import type { Source } from "../core/messages.ts";

/** Adds a source to a reply's, unless it is there already. A page is often both found and cited. */
export function addSource(sources: Source[], source: Source): void {
  const keyOf = (one: Source): string => (one.sourceType === "url" ? one.url : one.title);
  if (!sources.some((known) => keyOf(known) === keyOf(source))) sources.push(source);
}
