import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { agent, ask, call, calling, supervising, times, tool } from "../support/cast.ts";
import { inspect } from "./inspect.ts";
import { inBrowser, linkTo, press, shows } from "./pages.ts";

/** Each tenant's turn waits for the approval of one refund. */
async function queueRefunds(count: number) {
  const paid: string[] = [];
  const { host, inspector } = await inspect(({ task, step }) =>
    step ? "Done." : calling(call("refund", { to: task })),
  );
  host.registerTool("refund", { ...tool(({ to }) => paid.push(to)), needsApproval: true });
  const turns = [];
  for (const tenant of times(count, (index) => `tenant-${index}!`)) {
    turns.push(host.generate({ input: tenant, sessionId: tenant }).catch(() => {}));
    await expect.poll(() => host.listApprovals({ sessionId: tenant })).toHaveLength(1);
  }
  return { host, url: inspector.url, paid, turns };
}

const cardOf = (page: Page, index: number) => page.locator(".request", { hasText: `tenant-${index}!` });
const approveOf = (page: Page, index: number) => cardOf(page, index).getByRole("button", { name: "Approve" });

inBrowser("a decision", (open) => {
  test("in another tab leaves its card in place, and a card that has just moved takes no click", async () => {
    const { host, url, paid, turns } = await queueRefunds(30);
    const [mine, other] = [await open(url), await open(url)];
    await approveOf(mine, 0).hover();
    const place = await cardOf(mine, 1).boundingBox();

    await cardOf(other, 0).getByRole("textbox").fill("Not owed");
    await press(cardOf(other, 0), "Deny");
    await turns[0];
    await shows(other, ".verdict").toBe("Denied by you: Not owed");
    await shows(mine, ".verdict").toBe("Denied elsewhere: Not owed");
    expect(await cardOf(mine, 1).boundingBox()).toEqual(place);
    expect(await cardOf(mine, 20).count()).toBe(1);
    await mine.mouse.down();
    await mine.mouse.up();

    // In one go, so that no load on the machine can put time between the move and the clicks.
    await expect.poll(() => approveOf(mine, 1).isEnabled()).toBe(true);
    await mine.evaluate(`(async () => {
      document.querySelector(".approvals > header button").click();
      while (document.querySelector(".verdict")) await new Promise(requestAnimationFrame);
      for (const button of document.querySelectorAll(".request .primary")) button.click();
      while (document.querySelector(".request .primary:enabled")) await new Promise(requestAnimationFrame);
    })()`);
    await approveOf(mine, 2).click();
    await turns[2];
    expect(paid).toEqual(["tenant-2!"]);
    expect(await host.listApprovals()).toHaveLength(28);
  });

  test("that loses to another tab's says so, and goes on saying so", async () => {
    const { url, paid, turns } = await queueRefunds(2);
    const [slow, quick] = [await open(url), await open(url)];
    await slow.route(
      "**/api/approvals/*",
      async (route) => {
        await approveOf(quick, 0).click();
        await turns[0];
        await route.continue();
      },
      { times: 1 },
    );
    await press(cardOf(slow, 0), "Deny");
    await shows(slow, ".verdict").toBe("Your denial came too late. Approved elsewhere.");
    await approveOf(quick, 1).click();
    await shows(slow, ".verdict").toBe("Your denial came too late. Approved elsewhere. Approved elsewhere.");
    expect(paid).toContain("tenant-0!");
  });

  test("is offered for the open run or the chosen session alone, however many are ahead", async () => {
    const { host, url, paid, turns } = await queueRefunds(23);
    const page = await open(`${url}#session=tenant-21!`);
    await shows(page, ".request .input").toBe('to "tenant-21!"');
    await page.goto(linkTo(url, (await host.listRuns())[0]?.runId));
    await shows(page, ".request .input").toBe('to "tenant-22!"');
    await press(page.locator(".panel"), "Approve");
    await turns[22];
    expect(paid).toEqual(["tenant-22!"]);
  });

  test("comes after the whole command, the task and who asks, and says when nothing can run", async () => {
    const command = `${times(80, (index) => `echo "step ${index}"`).join("\n")}\nrm -r build\r`;
    const { host, inspector } = await inspect(
      supervising([[ask("builder", "Build it\nand tidy up")]], () => calling(call("run", { command }))),
    );
    host.registerTools({ run: { ...tool(), needsApproval: true } });
    host.registerAgentTool(agent("builder"));
    const turn = host.generate("Release").catch(() => {});
    const page = await open(inspector.url);
    const card = page.locator(".request", { hasText: "echo" });
    expect(await card.locator("pre").innerText()).toBe(command.replace("\r", "\\u{d}"));
    expect(await card.locator(".chain").innerText()).toBe("supervisor Release\nbuilder Build it\nand tidy up");
    const [text, button] = await Promise.all([
      card.locator("pre").boundingBox(),
      card.locator(".primary").boundingBox(),
    ]);
    expect(button?.y).toBeGreaterThan((text?.y ?? 0) + 80 * 15);

    // The page has not yet heard that the process is gone.
    await page.route("**/api/approvals?*", (route) => route.abort());
    await host.dispose();
    await turn;
    await press(card, "Approve");
    await shows(page, ".request:has(.verdict)").toMatch(/nothing runs yet.* calls recover\(\)\. Approved by you/);
  });

  test("on a question is typed or picked, and reaches the run", async () => {
    const { host, inspector } = await inspect([
      calling(call("ask_user", { question: "Which?", choices: ["Red", "Blue"] })),
      "Done.",
    ]);
    host.registerQuestionTools();
    const turn = host.generate({ input: "Paint", account: "acme", sessionId: "s" });
    const page = await open(inspector.url);
    await shows(page, ".request").toMatch(/has a question acme · s .* Which\?/);
    await shows(page, ".trees").toContain("A question for a person");
    await press(page, "Blue");
    await press(page, "Answer");
    expect((await turn).toolExecutions[0]?.resultText).toContain("Blue");
    await shows(page, ".verdict").toBe("Answered by you: Blue");
  });

  test("on an edit is made on its diff", async () => {
    const edit = { path: "a.ts", oldText: "one\ntwo\nthree", newText: "one\n2\nthree" };
    const { host, inspector } = await inspect([calling(call("edit", edit)), "Done."]);
    host.registerTool("edit", { ...tool(), needsApproval: true });
    const turn = host.generate("Edit");
    const page = await open(inspector.url);
    await shows(page, ".input").toBe('path "a.ts" one - two + 2 three');
    await host.operator.cancel((await host.listRuns())[0]?.runId ?? "");
    await turn;
    await shows(page, ".verdict").toContain("No longer open");
  });
});
