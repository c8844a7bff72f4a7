import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Operation } from "../../src/core/store.ts";
import { execute, notify, one } from "../../src/store/sql.ts";
import { connect } from "../../src/store/sqlite/connection.ts";
import { isLocked, rewriteLockOf } from "../../src/store/sqlite/presence.ts";
import { Node } from "../store/nodes.ts";
import { temporaryFolder } from "../support/fixture.ts";

function twoNodesOnAFile() {
  const folder = temporaryFolder();
  const nodes = [new Node(join(folder, "legate.db")), new Node(join(folder, "legate.db"))] as const;
  onTestFinished(async () => void (await Promise.all(nodes.map((node) => node.close()))));
  const textOfFiles = () =>
    readdirSync(folder, { withFileTypes: true })
      .flatMap((entry) => (entry.isFile() ? readFileSync(join(folder, entry.name), "latin1") : []))
      .join();
  return { nodes, textOfFiles };
}

const add = (owner: number, seq: number, body: string) =>
  execute("INSERT INTO entries (run_id, seq, body) VALUES (?, ?, ?)", `owner-${owner}-`, seq, body);

/** Rows of many sizes, with their owners' mixed, so that deleting some moves others between pages. */
function* fill(): Operation<void> {
  for (let seq = 0; seq < 4000; seq++) {
    const owner = (seq * 37) % 40;
    yield* add(owner, seq, `text-${owner}-`.repeat(1 + ((seq * 7919) % (seq % 13 === 0 ? 1500 : 30))));
  }
  yield* notify("inbox:owner-0-");
}

test("nothing of deleted rows is left in the store's files, while another node has it open", async () => {
  const { nodes, textOfFiles } = twoNodesOnAFile();
  const [{ store }, other] = nodes;
  await other.store.write(fill);
  for (let owner = 0; owner < 20; owner++)
    await store.write(execute, "DELETE FROM entries WHERE run_id = ?", `owner-${owner}-`);
  const deleted = /(owner|text)-1?\d-/;
  expect(deleted.test(textOfFiles())).toBe(true);
  await store.scrub?.();
  expect(deleted.test(textOfFiles())).toBe(false);
  expect(await other.store.read(one, "SELECT COUNT(*) AS count FROM entries")).toEqual({ count: 2000 });
});

test("writes, notices and closing all go on around scrubs that overlap", async () => {
  const { nodes, textOfFiles } = twoNodesOnAFile();
  const [first, second] = nodes;
  await Promise.all([first.store.write(fill), second.store.write(notify, "before")]);
  const scrubs = [];
  for (let seq = 0; seq < 6; seq++) {
    scrubs.push(first.store.scrub?.());
    await first.store.write(add, 99, seq, "during");
  }
  await Promise.all(scrubs);
  await first.store.write(notify, "after");
  await expect.poll(() => second.notices).toContainEqual(["after"]);

  await first.store.write(execute, "DELETE FROM entries WHERE body <> 'during'");
  await Promise.all([first.store.scrub?.(), first.close()]);
  expect(textOfFiles().includes("text-")).toBe(false);
  expect(await second.store.read(one, "SELECT COUNT(*) AS count FROM entries")).toEqual({ count: 6 });
});

test("while another process rewrites the file, a node opens it and reads, and its writes wait without blocking", async () => {
  const path = join(temporaryFolder(), "legate.db");
  const [first, second] = [new Node(path), new Node(path)];
  await first.store.write(add, 1, 0, "before");
  // What a rewrite holds, for as long as the test likes.
  const [lock, connection] = [connect(rewriteLockOf(realpathSync(path))), connect(path)];
  lock.exec("BEGIN EXCLUSIVE");
  connection.exec("BEGIN IMMEDIATE");
  const writes = [first.store.write(add, 1, 1, "during"), second.store.write(add, 1, 2, "during"), first.close()];
  await new Promise(setImmediate);
  const count = () => second.store.read(one, "SELECT COUNT(*) AS count FROM entries");
  expect(await count()).toEqual({ count: 1 });
  connection.close();
  lock.close();
  await Promise.all(writes);
  expect(await count()).toEqual({ count: 3 });
  await second.close();
});

test("rewrites by several nodes take turns, and each holds the lock for as long as it lasts", async () => {
  const { nodes, textOfFiles } = twoNodesOnAFile();
  const [first, second] = nodes;
  await first.store.write(fill);
  await second.store.write(execute, "DELETE FROM entries");
  const path = realpathSync(first.store.path as string);
  // A reader of the log keeps the first rewrite from ending.
  const reader = connect(path);
  reader.exec("BEGIN; SELECT COUNT(*) FROM entries");
  const scrubs = nodes.map(({ store }) => store.scrub?.());
  await expect.poll(() => isLocked(rewriteLockOf(path)), { timeout: 10_000 }).toBe(true);
  const writes = nodes.map(({ store }, seq) => store.write(add, 99, seq, "during"));
  await new Promise(setImmediate);
  reader.close();
  await Promise.all([...scrubs, ...writes]);
  expect(isLocked(rewriteLockOf(path))).toBe(false);
  expect(await first.store.read(one, "SELECT COUNT(*) AS count FROM entries")).toEqual({ count: 2 });
  expect(textOfFiles().includes("text-")).toBe(false);
});

test("a rewrite outlasts another connection's checkpoint", async () => {
  const { nodes, textOfFiles } = twoNodesOnAFile();
  const [{ store }] = nodes;
  await store.write(fill);
  await store.write(execute, "DELETE FROM entries WHERE seq = 0");
  const other = connect(store.path as string);
  const checkpoints = setInterval(() => other.exec("PRAGMA wal_checkpoint(PASSIVE)"));
  try {
    for (let round = 0; round < 5; round++) await store.scrub?.();
  } finally {
    clearInterval(checkpoints);
    other.close();
  }
  expect(textOfFiles().includes("inbox:owner-0-")).toBe(false);
});
