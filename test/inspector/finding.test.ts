import { expect, test } from "vitest";
import { agent, call, calling, doors, times, tool } from "../support/cast.ts";
import { inspect } from "./inspect.ts";
import { follow, inBrowser, linkTo, shows, textOf } from "./pages.ts";

inBrowser("finding things", (open) => {
  test("the way back keeps the search, the page and the place in it", async () => {
    const { host, inspector } = await inspect();
    for (const index of times(95, (index) => index)) await host.generate(`Chore ${index}.`);
    await host.generate("Something else");
    const page = await open(`${inspector.url}#search=chore`);
    await follow(page, "Older");
    const row = page.locator("a.tree", { hasText: "Chore 3." });
    await row.scrollIntoViewIfNeeded();
    const place = await row.boundingBox();
    for (const goBack of [() => page.keyboard.press("Escape"), () => follow(page, "Trees"), () => page.goBack()]) {
      await row.click();
      await shows(page, ".summary h1").toBe("Chore 3.");
      await goBack();
      await expect.poll(() => row.boundingBox()).toEqual(place);
      expect(await page.getByRole("searchbox").inputValue()).toBe("chore");
    }
  });

  test("trees are sorted and subtotalled by spend, and picked by day, by refusal and for having no result", async () => {
    const { host, inspector } = await inspect(({ task, step }) => {
      if (task === "Silent") return "";
      if (task === "Refused" && step === 0) return { ...calling(call("absent")), usage: { input: 10, output: 0 } };
      return { text: "Done.", usage: { input: task === "Dear" ? 9000 : 1000, output: 0 } };
    });
    for (const input of ["Cheap", "Dear"]) await host.generate({ input, sessionId: "acme" });
    for (const input of ["Refused", "Silent"]) await host.generate(input);
    const page = await open(inspector.url);
    await shows(page, ".trees h2").toContain("acme 2 trees · 10K tok");
    await follow(page, "Costliest");
    await shows(page, "a.tree b").toMatch(/^Dear Refused Cheap/);
    await follow(page, "Refusals");
    await shows(page, "a.tree b").toBe("Refused");
    await follow(page, "No result");
    await shows(page, "a.tree b").toBe("Silent");
    await page.getByLabel("To", { exact: true }).fill("2020-01-01");
    await shows(page, "main").toContain("No tree matches");
  });

  test("a session reads as one conversation", async () => {
    const { host, inspector } = await inspect(({ task }) => `About ${task}`);
    for (const input of ["hens", "fences"]) await host.generate({ input, sessionId: "farm" });
    await host.generate("elsewhere");
    const page = await open(inspector.url);
    await follow(page, "farm");
    await follow(page, "Conversation");
    await shows(page, ".turn .said > p:last-child").toBe("hens About hens fences About fences");
  });

  test("a long session shows its summary, and each turn's answer", async () => {
    const { host, inspector } = await inspect(({ system }) => (system ? "They spoke of hens." : "Noted."), {
      modelInfo: { "scripted/model": { contextWindow: 4000 } },
    });
    for (const index of times(10, (index) => index))
      await host.session("farm").send(`${index} ${"hens ".repeat(400)}`).result;
    const page = await open(`${inspector.url}#session=farm&order=Conversation`);
    await page.locator(".turn summary").first().click();
    await shows(page, ".turn details[open]").toContain("They spoke of hens.");
    expect(await page.getByText("Noted.", { exact: true }).count()).toBe(10);
  });

  test("accounts are listed with their spend and ceiling, and lead to their own trees", async () => {
    const { host, inspector } = await inspect(() => ({ text: "Done.", usage: { input: 700, output: 0 } }));
    await host.setAccountBudget("acme", { maxRequests: 10, period: "day" });
    for (const account of ["acme", "bolt"])
      await host.generate({ input: `For ${account}`, account, sessionId: account });
    const page = await open(inspector.url);
    await follow(page, "Accounts");
    await shows(page, ".accounts tbody").toBe("acme 1 700 – 10 requests a day bolt 1 700 – None");
    await follow(page, "bolt");
    await shows(page, "a.tree b").toBe("For bolt");
  });

  test("a batch is one row that opens, in a tree and in the list", async () => {
    const { host, inspector } = await inspect(({ task, step }) => {
      if (task === "Grade")
        return step ? "Done." : calling(call("delegate_each", { task: "Mark", items: ["a", "b", "bad"] }));
      return task.includes("bad") ? { error: { status: 400 } } : "Marked.";
    });
    host.registerDelegationTools();
    await host.generate("Grade");
    await host.delegateEach({ task: "Sort", items: [1, 2, 3, 4] }).result;
    const page = await open(inspector.url);
    await shows(page, "a.tree .what").toMatch(/^Sort.* A batch of 4 items · 4 completed Grade/);
    await follow(page, /A batch of 4/);
    await expect.poll(() => page.locator("a.tree").count()).toBe(4);
    await follow(page, "One batch ×");
    await follow(page, /Grade/);
    await shows(page, "a.lane .what").toMatch(/A batch of 3 workers Partial 2 completed, 1 did not complete$/);
    await follow(page, /A batch of 3/);
    await expect.poll(() => page.locator("a.lane:not(.batch)").count()).toBe(4);
  });

  test("a paused run does not shrink the bars, which can be zoomed", async () => {
    const { host, inspector } = await inspect([{ ...calling(call("look")), delayMs: 100 }]);
    host.registerTool("look", tool());
    const { runId } = await host.runIsolatedAgent(agent("scout"), "Scout", { leg: { budgetToolCalls: 1 } });
    const page = await open(`${inspector.url}#tree=${runId}`);
    const width = async () => (await page.locator(".lane .span.model").boundingBox())?.width ?? 0;
    await shows(page, "a.lane .spend small").toMatch(/^([2-9]|\d\d)[\d.]*s$/);
    const [before, clock] = [await width(), await textOf(page, "a.lane .spend")];
    await shows(page, "a.lane .spend").not.toBe(clock);
    expect(await width()).toBe(before);

    await follow(page, "Zoom out");
    await expect.poll(width).toBeLessThan(before * 0.6);
    const [span, axis] = [
      await page.locator(".lane .span.model").boundingBox(),
      await page.locator(".axis").boundingBox(),
    ];
    if (!span || !axis) throw new Error("The timeline is not in view.");
    await page.mouse.move(span.x, axis.y + 5);
    await page.mouse.down();
    await page.mouse.move(span.x + span.width, axis.y + 5);
    await page.mouse.up();
    await expect.poll(width).toBeGreaterThan(axis.width * 0.9);
  });

  test("a long conversation follows its run, and has a pager at each end", async () => {
    const door = doors();
    const { host, inspector } = await inspect(({ step }) => (step < 60 ? calling(call("look", { step })) : "The end."));
    host.registerTool(
      "look",
      tool(async ({ step }) => (step === 30 && (await door.pass("look"))) || `Saw ${step}`),
    );
    const turn = host.generate({ input: "Look about", maxSteps: 100 });
    await door.reached("look");
    const page = await open(linkTo(inspector.url, (await host.listRuns())[0]?.runId));
    await shows(page, ".tab").toContain("Saw 29");
    door.open("look");
    await turn;
    await expect.poll(async () => (await page.getByText("The end.").boundingBox())?.y).toBeLessThan(900);
    await page.getByRole("link", { name: "First" }).last().click();
    await shows(page, ".said.user").toContain("Look about");
  });
});
