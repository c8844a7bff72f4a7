import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { type Clock, DelegationPool } from "legate";
import { postgres } from "legate/postgres";
import { expect, onTestFinished } from "vitest";
import { systemClock } from "../../src/core/clock.ts";
import { Presence } from "../../src/store/sqlite/presence.ts";
import { backend, querySql } from "../support/backend.ts";
import { temporaryFolder } from "../support/fixture.ts";
import { newDatabase } from "../support/new-database.ts";
import { type Manifest, startApp } from "./app.ts";

const read = (name: string) => readFileSync(new URL(`1/${name}`, import.meta.url));

export const { madeAt, ids }: Manifest = JSON.parse(read(`${backend.name}.json`).toString());

/** Gives the path or URL of a fresh copy of the kept store. */
export async function copyKeptStore(): Promise<string> {
  if (backend.name === "sqlite") {
    const path = join(temporaryFolder(), "legate.db");
    writeFileSync(path, gunzipSync(read("sqlite.db.gz")));
    return path;
  }
  // A queue's name comes from its schema's, so the copy keeps the schema and gets a database of its own.
  const url = await newDatabase();
  await querySql(url, gunzipSync(read("postgres.sql.gz")).toString());
  return url;
}

/** Leaves the sign of life that a running node of the first release does. It gives a function that ends it. */
export async function imitateOldNode(where: string): Promise<() => unknown> {
  if (backend.name === "sqlite") {
    const presence = new Presence(realpathSync(where), "old");
    return () => presence.close();
  }
  await querySql(where, "INSERT INTO legate.nodes VALUES ('old', 'app', now(), '1 hour', NULL, true)");
  return () => querySql(where, "DELETE FROM legate.nodes WHERE id = 'old'");
}

export const storeAt = (where: string) =>
  backend.name === "postgres" ? postgres({ url: where, leaseMs: 3000 }) : where;

/** Starts the application on a copy, one minute after it was killed. `reached` lists its model calls and tool calls. */
export async function restartApp() {
  const where = await copyKeptStore();
  const offset = madeAt + 60_000 - Date.now();
  const clock: Clock = { ...systemClock, now: () => Date.now() + offset };
  const store = storeAt(where);
  const reached: string[] = [];
  const keys: Record<string, string | undefined> = {};
  const app = await startApp({ store, clock, pool: new DelegationPool({ clock }) }, (point, key) => {
    reached.push(point);
    keys[point] = key;
  });
  onTestFinished(async () => {
    await app.host.dispose();
    await app.server.close();
    expect(app.server.stats.refused).toEqual([]);
  });
  await backend.start(app.host);
  // For one lease after a PostgreSQL server starts, every node in it counts as alive.
  await expect.poll(async () => (await app.host.getRun(ids.approval))?.orphaned).toBe(true);
  return { ...app, reached, keys };
}
