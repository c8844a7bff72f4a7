import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { findServerBinaries, startCluster } from "../support/postgres-cluster.ts";
import { call, delegate, newProject } from "./project.ts";

describe.skipIf(!findServerBinaries())("on PostgreSQL (needs its server's programs)", () => {
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster.remove());

  /** A worker that reads a file, once its first reply is let through. */
  async function heldProject() {
    const [asked, release] = [latch(), latch()];
    const project = await newProject(
      async ({ task, step, lastText }) => {
        if (task === "Whole") return step === 0 ? delegate("Part") : `It says ${/apples/.exec(lastText)}.`;
        asked.open();
        await release.opened;
        return step === 0 ? call("read_file", { path: "a.txt" }) : lastText;
      },
      { "a.txt": "apples" },
    );
    const workerSteps = () => project.server.requests.filter(({ task }) => task === "Part").map(({ step }) => step);
    return { ...project, asked: asked.opened, release: release.open, workerSteps, store: ["--store", cluster.url] };
  }

  test("a run executes its own workers, and can be stopped and resumed", async () => {
    const { start, legate, asked, release, workerSteps, store } = await heldProject();
    const { child, says, ended } = start(["run", "Whole", ...store]);
    await asked;
    child.kill("SIGTERM");
    await says(/Carry on/);
    release();
    const { code, stderr } = await ended;
    expect([code, stderr.includes(cluster.url)]).toEqual([143, false]);
    expect(await legate(["resume", ...store])).toMatchObject({ code: 0, stdout: "It says apples.\n" });
    expect(workerSteps()).toEqual([0, 1]);
  });

  test("SIGTERM drains a worker node, and its run moves to another", async () => {
    const { start, legate, asked, release, workerSteps, store, write } = await heldProject();
    const fleet = [...store, "--name", "orchard"];
    const running = start(["run", "Whole", ...fleet]);
    await running.says(/delegate_task/);
    await expect.poll(async () => (await legate(["show", ...store])).stdout).toMatch(/w1 .* Part +queued/);

    const first = start(["worker", ...fleet]);
    await asked;
    first.child.kill("SIGTERM");
    await first.says(/Draining/);
    release();
    expect((await first.ended).code).toBe(0);
    write(
      "node.ts",
      `import { Legate } from "legate";
       import { postgres } from "legate/postgres";
       import { workspaceTools } from "legate/workspace";
       export const host = new Legate({ name: "orchard", store: postgres({ url: "${cluster.url}" }) });
       host.registerTools(workspaceTools({ root: "." }));`,
    );
    const second = start(["worker", "--config", "node.ts"]);
    expect(await running.ended).toMatchObject({ code: 0, stdout: "It says apples.\n" });
    await second.says(/completed after/);
    expect(workerSteps()).toEqual([0, 1]);
  });
});
