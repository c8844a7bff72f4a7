import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { findServerBinaries } from "./test/support/postgres-cluster.ts";

const source = fileURLToPath(new URL("src", import.meta.url));

const hasPostgres = Boolean(process.env.LEGATE_TEST_POSTGRES_URL || findServerBinaries());

/** The store and behaviour tests run a second time on PostgreSQL. With no server, one test is left to say so. */
const postgres = hasPostgres
  ? { include: ["test/{behaviour,store,fleet}/**/*.test.ts"], globalSetup: "test/support/postgres-setup.ts" }
  : { include: ["test/fleet/server.test.ts"] };

export default defineConfig({
  resolve: {
    alias: [
      { find: /^legate$/, replacement: `${source}/index.ts` },
      { find: /^legate\/(\w+)$/, replacement: `${source}/$1/index.ts` },
    ],
  },
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: "sqlite",
          include: ["{src,test}/**/*.test.ts"],
          exclude: ["**/node_modules/**", "test/fleet/**"],
        },
      },
      // These come second, since most faults show sooner on SQLite.
      { extends: true, test: { name: "postgres", testTimeout: 180_000, sequence: { groupOrder: 1 }, ...postgres } },
    ],
    // Many tests only wait, on leases and child processes, so even two cores can carry three files.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 10 } },
  },
});
