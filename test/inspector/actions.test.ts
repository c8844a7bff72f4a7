import { expect, test } from "vitest";
import { agent, ask, call, calling, doors, supervising, tool } from "../support/cast.ts";
import { inspect } from "./inspect.ts";
import { follow, inBrowser, linkTo, press, shows } from "./pages.ts";

inBrowser("an action", (open) => {
  test("that leaves a message for a run in its last step says that it was never read", async () => {
    const door = doors();
    const { host, inspector } = await inspect(() => calling(call("wait")));
    host.registerTool(
      "wait",
      tool(() => door.pass("wait")),
    );
    const turn = host.generate({ input: "Wander", maxSteps: 1 });
    await door.reached("wait");
    const page = await open(linkTo(inspector.url, (await host.listRuns())[0]?.runId));
    await press(page, "Steer");
    await page.getByLabel("Message").fill("Go north");

    // What was typed outlives a change of view.
    await follow(page, "Trees");
    await page.locator("a.tree").waitFor();
    await page.goBack();
    await press(page, "Send");
    await shows(page, ".panel").toContain("It has not read this message yet: Go north");
    door.open("wait");
    await turn;
    await shows(page, ".panel").toContain("It ended without reading this message: Go north");
  });

  test("raises a spent budget before the run can be continued, and leaves no old notice under a new form", async () => {
    const { host, inspector } = await inspect(({ step }) => (step < 4 ? calling(call("look", { step })) : "Found."));
    host.registerTool(
      "look",
      tool(({ step }) => `Saw ${step}`),
    );
    const { runId } = await host.runIsolatedAgent(agent("scout"), "Scout", { budget: { maxRequests: 2 } });
    const page = await open(linkTo(inspector.url, runId));
    await shows(page, ".panel .controls").toBe("Raise the budget Steer Cancel");
    await press(page, "Raise the budget");
    await shows(page, ".action").toContain("2 of 2 used");
    await page.getByLabel("Requests").fill("2");
    await press(page, "Raise it");
    await shows(page, ".panel [role=alert]").toContain("Give a higher limit");
    await page.getByLabel("Requests").fill("20");
    await press(page, "Raise it");
    await shows(page, ".panel [role=alert]").toContain("The budget was raised");
    await press(page, "Continue");
    await page.getByLabel("Guidance").waitFor();
    expect(await page.locator(".panel [role=alert]").count()).toBe(0);
    await press(page, "Queue the next leg");
    await shows(page, ".panel .status-line").toContain("Completed");
  });

  test("cancels the workers of a finished turn, whose tree shows that they have lost their process", async () => {
    const door = doors();
    const { host, viewer, inspector } = await inspect(
      supervising([[ask("delegate_task", "one"), ask("delegate_task", "two")]], door.held),
    );
    host.registerDelegationTools();
    const { runId } = await host.generate({ input: "Start them", awaitDelegates: false });
    await door.reached("one", "two");
    await host.dispose();
    const page = await open(linkTo(inspector.url, runId));
    await shows(page, ".summary .status-line").toBe("Interrupted Completed, with 2 runs that no living process has");
    await press(page, "Cancel its workers");
    await press(page, "Cancel them");
    await shows(page, ".panel [role=alert]").toBe("Cancelled 2 runs.");
    expect(await viewer.operator.listRuns({ open: true })).toEqual([]);
  });
});
