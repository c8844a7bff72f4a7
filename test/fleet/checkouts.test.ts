import { existsSync } from "node:fs";
import { join } from "node:path";
import { Legate } from "legate";
import { postgres } from "legate/postgres";
import { startChatServer } from "legate/testing";
import { workspaceTools } from "legate/workspace";
import { expect, inject, onTestFinished, test } from "vitest";
import { newSchemaName, querySql } from "../support/backend.ts";
import { gate, play, repository, write } from "../workspace/repository.ts";

test("a node with another clone neither starts an isolated worker nor takes it over", async () => {
  const repo = repository({ a: "" });
  const clone = join(repo.outside, "clone");
  repo.git("clone", ".", clone);
  const wrote = gate();
  const server = await startChatServer(
    play({
      async *job() {
        yield write("first", "1");
        wrote.open();
        yield { fault: "stall" };
        yield write("second", "2");
      },
      async *own() {},
    }),
  );
  const store = { url: inject("postgresUrl") as string, schema: newSchemaName() };
  const hosts: Legate[] = [];
  onTestFinished(async () => {
    await Promise.all(hosts.map((host) => host.dispose()));
    await server.close();
    await querySql(store.url, `DROP SCHEMA IF EXISTS ${store.schema} CASCADE`);
  });
  function nodeAt(root: string) {
    const host = new Legate({ ...server.hostOptions, name: "fleet", store: postgres(store) });
    host.registerTools(workspaceTools({ root, write: true, isolation: "worktree" }));
    hosts.push(host);
    return host;
  }
  const [front, wrong, right] = [nodeAt(repo.root), nodeAt(clone), nodeAt(repo.root)];
  /** The wrong node has looked at the queue once it has run a later task of its own. */
  async function letWrongNodeLook() {
    const { workerId } = await wrong.spawnDelegate({ task: "own" });
    await wrong.collectDelegates({ workerId, waitMs: Infinity });
  }
  const steps = () => server.requests.filter(({ task }) => task === "job").length;

  await wrong.work();
  const { workerId } = await front.spawnDelegate({ task: "job" });
  await letWrongNodeLook();
  expect(steps()).toBe(0);

  await right.work();
  await wrote.opened;
  await expect.poll(steps).toBe(2);
  await right.dispose();
  await letWrongNodeLook();
  expect(steps()).toBe(2);

  await nodeAt(repo.root).work();
  await front.collectDelegates({ workerId, waitMs: Infinity });
  expect([repo.disk("first"), repo.disk("second"), existsSync(join(clone, "first"))]).toEqual(["1", "2", false]);
  repo.expectNoWorktree();
});
