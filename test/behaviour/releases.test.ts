import type { Legate } from "legate";
import { expect, it } from "vitest";
import { agent, ask, doors, never, resultsOf, supervising } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

it("a turn whose worker's agent a release has renamed is left, with that worker, for one that has it", async () => {
  const { pass, reached } = doors();
  let restarted = false;
  const having = (id: string) => ({ equip: (host: Legate) => host.registerAgentTool(agent(id)) });
  const { host, newHost } = await setUp(
    supervising([[ask("scout", "Look")]], () => (restarted ? "Found." : pass("worker").then(() => never))),
    { name: "service", processWarnings: false, ...having("scout") },
  );
  const turn = host.generate("Go");
  await reached("worker");
  await host.dispose();
  const { runId } = await turn;
  restarted = true;

  const renamed = await newHost(having("analyst"));
  const { turns, skipped } = await renamed.recover();
  expect([turns, skipped?.[0]]).toEqual([[], { runId, lacks: 'the agent "scout"' }]);
  await expect(renamed.resume(runId)).rejects.toThrow('the agent "scout"');
  expect(resultsOf(await (await newHost()).resume(runId))).toMatchObject([{ content: "Found." }]);
});
