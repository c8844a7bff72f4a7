import { expect, inject, test } from "vitest";
import { querySql } from "../support/backend.ts";

test("the PostgreSQL tests have a server", async ({ skip }) => {
  const url = inject("postgresUrl");
  if (!url) {
    const why = "No PostgreSQL was found. Install it (apt-get install postgresql) or set LEGATE_TEST_POSTGRES_URL.";
    if (process.env.LEGATE_REQUIRE_ALL_TESTS) throw new Error(why);
    console.warn(`All the PostgreSQL and fleet tests are skipped. ${why}`);
    return skip(why);
  }
  expect(await querySql(url, "SELECT 1 AS one")).toEqual([{ one: 1 }]);
});
