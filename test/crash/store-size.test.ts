import { statSync } from "node:fs";
import { join } from "node:path";
import { Legate } from "legate";
import { scriptedModel } from "legate/testing";
import { expect, it, onTestFinished } from "vitest";
import { busyTimeoutMs, connect } from "../../src/store/sqlite/connection.ts";
import { temporaryFolder } from "../support/fixture.ts";

const answer = "The tide came in. ".repeat(100);

async function afterOneTurn() {
  const store = join(temporaryFolder(), "legate.db");
  const host = new Legate({ store, model: scriptedModel(() => answer) });
  onTestFinished(() => host.dispose());
  const { content } = await host.session("chat").send("Hello").result;
  const reader = connect(store);
  onTestFinished(() => reader.close());
  return { host, content, reader, logBytes: () => statSync(`${store}-wal`).size };
}

it("stores a turn's answer once, and gives it whole to a reader of the session", async () => {
  const { host, content, reader } = await afterOneTurn();
  expect(content).toBe(answer);
  expect(reader.prepare("SELECT seq FROM entries WHERE instr(body, ?)").all(answer)).toHaveLength(1);

  let ending: string | undefined;
  for await (const event of host.session("chat").events()) {
    if (event.type !== "run-end") continue;
    ending = event.outcome.content;
    break;
  }
  expect(ending).toBe(answer);
});

it("empties the log on dispose", async () => {
  const { host, reader, logBytes } = await afterOneTurn();
  // An idle connection keeps SQLite from deleting the file.
  reader.exec("SELECT * FROM runs");
  await host.dispose();
  expect(logBytes()).toBe(0);
});

it("leaves the log to a reader who is using it, and does not wait", { timeout: busyTimeoutMs - 1000 }, async () => {
  const { host, reader, logBytes } = await afterOneTurn();
  reader.exec("BEGIN; SELECT * FROM runs");
  await host.dispose();
  expect(logBytes()).toBeGreaterThan(0);
});
