import { byIdentity } from "../core/by-identity.ts";
import type { Source } from "../core/messages.ts";

const keysOf = byIdentity((_: Source[]) => new Set<string>());

/** Adds a source to a reply's, unless it is there already. A page is often both found and cited. */
export function addSource(sources: Source[], source: Source): void {
  const key = source.sourceType === "url" ? source.url : source.title;
  if (!keysOf(sources).has(key)) sources.push(source);
  keysOf(sources).add(key);
}
