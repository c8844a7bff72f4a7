import { describe, expect, it } from "vitest";
import { LegateError } from "../../src/core/errors.ts";
import { count } from "../../src/store/counters.ts";
import { all, change, execute, isAlive, lock, notify, one } from "../../src/store/sql.ts";
import { race, twoNodes } from "./nodes.ts";

function* counters() {
  return (yield* all<{ name: string }>("SELECT name FROM counters ORDER BY name")).map((row) => row.name);
}

function* countThenRefuse(name: string) {
  yield* count("test", name);
  yield* notify("test", name);
  throw new LegateError("not-allowed", "Changed my mind.");
}

describe("a store's driver", () => {
  it("shows a write to every node once it has resolved", async () => {
    const [a, b] = await twoNodes();
    await a.store.write(count, "test", "one");
    expect(await b.store.read(counters)).toEqual(["one"]);
  });

  it("undoes a write that throws, sends none of its notices, and keeps the writes beside it", async () => {
    const [a, b] = await twoNodes();
    const settled = await Promise.allSettled([
      a.store.write(count, "test", "before"),
      a.store.write(countThenRefuse, "undone"),
      a.store.write(count, "test", "after"),
    ]);
    expect(settled).toMatchObject([
      { value: { value: 1 } },
      { reason: { code: "not-allowed" } },
      { value: { value: 1 } },
    ]);
    expect(await b.store.read(counters)).toEqual(["after", "before"]);

    await a.store.write(notify, "test", "last");
    await expect.poll(() => b.notices).toEqual([["test", "last"]]);
    expect(a.notices).toEqual([["test", "last"]]);
  });

  it("reports a failing statement as a store-error, and goes on working", async () => {
    const [a] = await twoNodes();
    const insert = "INSERT INTO counters (scope, name, value) VALUES ('test', 'same', 1)";
    await a.store.write(execute, insert);
    await expect(a.store.write(execute, insert)).rejects.toMatchObject({ code: "store-error" });
    await expect(a.store.read(all, "SELECT 1 FROM nowhere")).rejects.toMatchObject({ code: "store-error" });
    expect(await a.store.write(count, "test", "same")).toMatchObject({ value: 2 });
  });

  it("tells the writer of its notices before the write resolves, and other nodes once, in order", async () => {
    const [a, b] = await twoNodes();
    const sent = [
      ["test", "text", 1, null],
      ["test", "more", 2, null],
    ] as const;
    for (const notice of sent) {
      await a.store.write(notify, ...notice);
      expect(a.notices.at(-1)).toEqual(notice);
    }
    await expect.poll(() => b.notices).toEqual(sent);
    expect(a.notices).toEqual(sent);
  });

  it("keeps apart the operations that lock one key", async () => {
    const nodes = await twoNodes();
    await nodes[0].store.write(count, "test", "sum");
    function* readThenAdd() {
      yield* lock("sum");
      const row = yield* one<{ value: number }>("SELECT value FROM counters WHERE name = 'sum'");
      yield* execute("UPDATE counters SET value = ? WHERE name = 'sum'", (row?.value ?? 0) + 1);
    }
    await race(nodes, 30, (node) => node.store.write(readThenAdd));
    expect(await nodes[1].store.write(count, "test", "sum")).toMatchObject({ value: 32 });
  });

  it("gives back numbers as numbers, and counts the rows that a statement changed", async () => {
    const [a] = await twoNodes();
    const insert = "INSERT INTO counters (scope, name, value) VALUES ('test', ?, ?)";
    expect(await a.store.write(change, insert, "big", Number.MAX_SAFE_INTEGER)).toBe(1);
    expect(await a.store.write(change, "DELETE FROM counters WHERE name = 'absent'")).toBe(0);
    expect(await a.store.read(one, "SELECT COUNT(*) AS n, SUM(value) AS total FROM counters")).toEqual({
      n: 1,
      total: Number.MAX_SAFE_INTEGER,
    });
  });

  it("orders keys byte by byte", async () => {
    const [a] = await twoNodes();
    const names = ["B", "a.", "a.1", "a/", "a1", "a~"];
    for (const name of names.toReversed()) await a.store.write(count, "test", name);
    expect(await a.store.read(counters)).toEqual(names);
  });

  it("knows a node to be alive until it closes", async () => {
    const [a, b] = await twoNodes();
    expect(await a.store.read(isAlive, a.id)).toBe(true);
    expect(await a.store.read(isAlive, b.id)).toBe(true);
    expect(await a.store.read(isAlive, "nobody")).toBe(false);
    await b.close();
    await expect.poll(() => a.store.read(isAlive, b.id)).toBe(false);
  });

  it("finishes the writes that it was given before closing, and takes none after", async () => {
    const [a, b] = await twoNodes();
    const written = a.store.write(count, "test", "early");
    await a.close();
    await written;
    await expect(a.store.write(count, "test", "late")).rejects.toMatchObject({ code: "disposed" });
    expect(await b.store.read(counters)).toEqual(["early"]);
  });
});
