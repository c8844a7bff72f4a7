// For a longer search: LEGATE_SIMULATION_RUNS=2000 LEGATE_SIMULATION_SEED=7 npx vitest run test/simulation
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { type Scenario, scenarios } from "./commands.ts";
import { Simulation } from "./simulation.ts";

const numRuns = Number(process.env.LEGATE_SIMULATION_RUNS ?? 100);
const seed = Number(process.env.LEGATE_SIMULATION_SEED ?? 1);

async function simulate(scenario: Scenario) {
  const folder = mkdtempSync(join(tmpdir(), "legate-simulation-"));
  try {
    await new Simulation(scenario, join(folder, "legate.db")).run();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

it("keeps every invariant, however calls, faults and crashes interleave", { timeout: numRuns * 3000 }, async () => {
  const property = fc.asyncProperty(scenarios, simulate);
  await expect(fc.assert(property, { seed, numRuns, includeErrorInReport: true })).resolves.toBeUndefined();
});

it("leaves nothing waiting for a run that is erased after a failed write", async () => {
  const commands = [
    { type: "turn", session: "a", program: [], maxRequests: undefined, awaitDelegates: false },
    { type: "spawn", session: "a", program: [] },
    { type: "fault", fault: "fail", afterWrites: 3 },
    { type: "erase", session: "a" },
  ];
  const steps = commands.map((command) => ({ command, ticks: undefined }));
  await expect(simulate({ capacity: 1, keys: "resolver", steps } as Scenario)).resolves.toBeUndefined();
});
