/**
 * A map for values that come and go all the time. V8 links each table that a `Map` outgrows to the next, with its entries
 * still in it, so a plain one would carry every run that it ever held into the old generation.
 */
export class Roster<Key, Value> {
  readonly #cells = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#cells.size;
  }

  has(key: Key): boolean {
    return this.#cells.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#cells.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#cells.set(key, { value });
  }

  delete(key: Key): void {
    const cell = this.#cells.get(key);
    if (cell) cell.value = undefined;
    this.#cells.delete(key);
  }

  *values(): Generator<Value> {
    for (const { value } of this.#cells.values()) yield value as Value;
  }
}
