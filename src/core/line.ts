interface Link<Item> {
  item: Item;
  before: Link<Item> | undefined;
  after: Link<Item> | undefined;
}

/** A queue that anyone may leave. A `Set` would do, but finding its first item slows with each one deleted. */
export class Line<Item> {
  readonly #links = new Map<Item, Link<Item>>();
  #first: Link<Item> | undefined;
  #last: Link<Item> | undefined;

  get size(): number {
    return this.#links.size;
  }

  get first(): Item | undefined {
    return this.#first?.item;
  }

  /** An item that is already in line keeps its place. */
  add(item: Item): void {
    if (this.#links.has(item)) return;
    const link: Link<Item> = { item, before: this.#last, after: undefined };
    if (this.#last) this.#last.after = link;
    else this.#first = link;
    this.#last = link;
    this.#links.set(item, link);
  }

  delete(item: Item): void {
    const link = this.#links.get(item);
    if (!link) return;
    this.#links.delete(item);
    if (link.before) link.before.after = link.after;
    else this.#first = link.after;
    if (link.after) link.after.before = link.before;
    else this.#last = link.before;
  }

  /** Sends the first item to the back, and gives it. */
  rotate(): Item | undefined {
    const item = this.first;
    if (item === undefined) return undefined;
    this.delete(item);
    this.add(item);
    return item;
  }

  toArray(): Item[] {
    return [...this.#links.keys()];
  }
}
