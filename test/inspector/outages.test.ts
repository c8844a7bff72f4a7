import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { Legate } from "legate";
import { startInspector } from "legate/inspector";
import { postgres } from "legate/postgres";
import { expect, onTestFinished, test } from "vitest";
import { call, calling, doors, never, tool } from "../support/cast.ts";
import { latch } from "../support/fixture.ts";
import { findServerBinaries, startCluster } from "../support/postgres-cluster.ts";
import { inspect } from "./inspect.ts";
import { follow, inBrowser, linkTo, shows, textOf } from "./pages.ts";

inBrowser("an outage", (open) => {
  test("of the inspector stops the clocks and gives the data's age, until it answers again", async () => {
    const door = doors();
    const { host, inspector } = await inspect(door.held);
    const turn = host.generate("Think");
    await door.reached("Think");
    const page = await open(linkTo(inspector.url, (await host.listRuns())[0]?.runId));
    await shows(page, ".timeline").toContain("In the model");

    // A suspended process takes requests, and answers none until it goes on.
    const resumed = latch();
    await page.route("**/api/**", (route) => resumed.opened.then(() => route.continue()).catch(() => {}));
    await shows(page, ".link-state").toMatch(/^Disconnected · data is \d+s old$/);
    await follow(page, "Details");
    await shows(page, ".events").toContain("In the model");
    const [frozen, age] = [await textOf(page, "main"), await textOf(page, ".link-state")];
    await shows(page, ".link-state").not.toBe(age);
    await follow(page, "Report");
    await shows(page, ".panel").toContain("A turn has no report");
    expect(await textOf(page, "main")).toBe(frozen);

    door.open("Think");
    await turn;
    resumed.open();
    await shows(page, ".summary").toContain("Completed");
    await shows(page, ".link-state").toBe("Live");
  });

  test("of a store that is deleted is noticed, and so is the store that takes its place", async () => {
    const { host, newHost, inspector } = await inspect();
    await host.generate("In the old store");
    const page = await open(inspector.url);
    await shows(page, ".trees").toContain("In the old store");
    await host.dispose();
    rmSync(dirname(host.operator.storePath ?? "absent/file"), { recursive: true });
    await shows(page, "[role=alert]").toContain("has been deleted or moved");
    await shows(page, ".link-state").toContain("Disconnected");

    await (await newHost()).generate("In the new store");
    await shows(page, "a.tree b").toBe("In the new store");
    await shows(page, ".link-state").toBe("Live");
  });

  test.skipIf(!findServerBinaries())("of PostgreSQL is shown, and the page catches up after it", async () => {
    const cluster = await startCluster();
    const viewer = new Legate({ store: postgres({ url: cluster.url }) });
    const inspector = await startInspector(viewer);
    onTestFinished(async () => {
      await inspector.close();
      await viewer.dispose();
      await cluster.remove();
    });
    const page = await open(inspector.url);
    await shows(page, "main").toContain("No runs yet");
    await cluster.stop("fast");
    await shows(page, ".link-state").toContain("Disconnected");
    await cluster.start();
    await shows(page, ".link-state").toBe("Live");
  });

  test("of a run's process has a span of its own, beside the call that was in flight", async () => {
    const door = doors();
    const { host, newHost, inspector } = await inspect([calling(call("build")), "Done."]);
    host.registerTool(
      "build",
      tool(() => door.pass("build").then(() => never)),
    );
    const turn = host.generate("Build").catch(() => {});
    await door.reached("build");
    const runId = (await host.listRuns())[0]?.runId ?? "";
    await host.dispose();
    await turn;
    const page = await open(`${linkTo(inspector.url, runId)}&tab=Details`);
    await shows(page, ".events").toMatch(
      /Cut off in build unknown, up to .* \? No living process has it unknown, up to/,
    );

    const next = await newHost();
    next.registerTool("build", tool());
    await next.resume(runId);
    await shows(page, ".events").toMatch(/Cut off in build unknown, up to .* \? Outage: .* In the model/);
    expect(await textOf(page, ".events")).not.toContain("In build");
    expect(await page.locator(".lane .outage.unknown-from").count()).toBe(1);
  });
});
