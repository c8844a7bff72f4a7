/** Drops a collection's first member if it has more than `most`. Call it after each addition. */
export function keepNewest<Key>(collection: Map<Key, unknown> | Set<Key>, most: number): void {
  if (collection.size > most) collection.delete(collection.keys().next().value as Key);
}

/** Makes an entry the newest, so that the one which was used longest ago goes first. */
export function setNewest<Key, Value>(map: Map<Key, Value>, key: Key, value: Value, most: number): void {
  map.delete(key);
  keepNewest(map.set(key, value), most);
}
