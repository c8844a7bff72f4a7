import type { OutputUnit } from "@cfworker/json-schema";

type Draft = Record<string, unknown>;
export type Evaluate = (value: unknown) => OutputUnit[];

/**
 * Takes `uniqueItems` over from the validator, which compares every pair of items and has no way to add a keyword.
 * Each use becomes two subschemas in the same place, so unions, `not` and references work as before. The first makes
 * the validator read the list's length, which shows what list it is at. The second fails if that list has a repeat.
 * Gives the wrapper that every evaluation of these subschemas must then go through.
 */
export function takeOverUniqueItems(subschemas: Iterable<Draft>): (evaluate: Evaluate) => Evaluate {
  const users = [...subschemas].filter((node) => node.uniqueItems === true);
  if (users.length === 0) return (evaluate) => evaluate;
  let pass: Pass | undefined;
  for (const node of users) {
    delete node.uniqueItems;
    const verdict = Object.defineProperty({}, "maxItems", { get: () => pass?.maxItems() });
    node.allOf = [node.allOf ?? [], { minItems: 0 }, verdict].flat();
  }
  return (evaluate) => (value) => {
    const current = new Pass();
    pass = current;
    try {
      return evaluate(current.watch(value)).map((unit) => current.reword(unit));
    } finally {
      pass = undefined;
    }
  };
}

/** One evaluation of one value. */
class Pass {
  #list: unknown[] = [];
  readonly #faults: string[] = [];
  readonly #ids = new Map<unknown, number>();
  readonly #idsByContent = new Map<string, number>();

  watch(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    // A copy, because a proxy may not stand in for the parts of a frozen object.
    return new Proxy(Array.isArray(value) ? [...value] : { ...value }, {
      get: (copy, key): unknown => {
        if (key === "length" && Array.isArray(value)) this.#list = value;
        return this.watch(Reflect.get(copy, key));
      },
    });
  }

  /** A bound that no list can meet, if this one has a repeat. It numbers the fault for `reword`. */
  maxItems(): number | undefined {
    const next = new Map<number, number>();
    let pair: string | undefined;
    for (let index = this.#list.length - 1; index >= 0; index--) {
      const id = this.#idOf(this.#list[index]);
      if (next.has(id)) pair = `${index} and ${next.get(id)}`;
      next.set(id, index);
    }
    return pair === undefined ? undefined : -this.#faults.push(`Duplicate items at indexes ${pair}.`);
  }

  reword(unit: OutputUnit): OutputUnit {
    const error = unit.keyword === "maxItems" && this.#faults[Number(/> -(\d+)/.exec(unit.error)?.[1]) - 1];
    return error ? { ...unit, keyword: "uniqueItems", error } : unit;
  }

  /** The same for equal values. Parts go by their own ids, so lists within lists are read only once. */
  #idOf(value: unknown): number {
    let id = this.#ids.get(value);
    if (id !== undefined) return id;
    const content = typeof value === "object" && value !== null ? this.#contentOf(value as Draft) : undefined;
    id = this.#ids.size;
    if (content !== undefined) {
      id = this.#idsByContent.get(content) ?? id;
      this.#idsByContent.set(content, id);
    }
    this.#ids.set(value, id);
    return id;
  }

  #contentOf(value: Draft): string {
    if (Array.isArray(value)) return `[${value.map((item) => this.#idOf(item))}`;
    const keys = Object.keys(value).sort();
    return `{${keys.map((key) => `${this.#idOf(key)}:${this.#idOf(value[key])}`)}`;
  }
}
