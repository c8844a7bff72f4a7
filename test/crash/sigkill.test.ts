import { afterAll, describe, expect, it } from "vitest";
import { runKilledTree, seeded } from "./killed-tree.ts";
import { removeBundle } from "./processes.ts";

afterAll(removeBundle);

describe("a three-level tree whose process is killed at random moments", { timeout: 180_000 }, () => {
  it("finishes with no outcome lost or claimed twice, no finished call repeated and no invalid history", async () => {
    expect((await runKilledTree(seeded(1), 5)).kills).toBeGreaterThan(0);
  });

  it("stays within one budget over all its lives", async () => {
    expect((await runKilledTree(seeded(2), 3, true)).kills).toBeGreaterThan(0);
  });
});
