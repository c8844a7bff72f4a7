import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startInspector } from "legate/inspector";
import { workspaceTools } from "legate/workspace";
import { expect, test } from "vitest";
import { camera } from "../support/camera.ts";
import { agent, ask, call, calling, doors, supervising, times, tool } from "../support/cast.ts";
import { temporaryFolder } from "../support/fixture.ts";
import { repository } from "../workspace/repository.ts";
import { inspect } from "./inspect.ts";
import { follow, inBrowser, linkTo, press, shows } from "./pages.ts";

inBrowser("the inspector's page", (open) => {
  test("follows another host's work from an empty store to its end, and a reload keeps the view", async () => {
    const door = doors();
    const { host, inspector } = await inspect(
      supervising([[ask("digger", "Dig here"), ask("digger", "Dig there")]], door.held),
      {
        capacity: 1,
      },
    );
    host.registerAgentTool(agent("digger"));
    const page = await open(inspector.url);
    await shows(page, "main").toContain("No runs yet");

    const turn = host.generate({ input: "Find the well", sessionId: "farm" });
    await shows(page, ".top").toContain("1 running 1 waiting 1 queued 0 paused 1 of 1 slots");
    await shows(page, ".trees").toMatch(/farm .* Waiting Find the well .* Waiting for 2 workers/);
    await follow(page, /Find the well/);
    await shows(page, ".timeline").toMatch(/Dig here Running In the model .* Dig there Queued Waiting for a slot/);
    expect(await page.locator(".lane .bar").count()).toBe(3);

    await follow(page, /Dig here/);
    await follow(page, "Report");
    await shows(page, ".panel").toContain("No report yet");
    door.open("Dig here", "Dig there");
    await turn;
    await shows(page, ".report").toContain("Did Dig here");
    await page.reload();
    await shows(page, ".report").toContain("Did Dig here");
    await shows(page, ".summary").toContain("Completed Runs 3");

    await inspector.close();
    await shows(page, ".top").toContain("Disconnected");
  });

  test("approves one call and denies another, with the reason", async () => {
    const { host, inspector } = await inspect([
      calling(call("pay", { to: "a\u202eb" }), call("pay", { to: "c" })),
      "Done.",
    ]);
    host.registerTool("pay", { ...tool(() => "Paid."), needsApproval: true });
    const turn = host.generate("Pay them");
    const page = await open(inspector.url);
    await expect.poll(() => page.title()).toBe("(2) Legate");
    await page.locator(".request", { hasText: "a\\u{202e}b" }).getByRole("button", { name: "Approve" }).dblclick();
    await expect.poll(() => page.title()).toBe("(1) Legate");
    await page.getByLabel("Reason, if you deny it").fill("Wrong account");
    await press(page, "Deny");
    expect((await turn).toolExecutions).toMatchObject([
      { resultText: "Paid." },
      { code: "denied", resultText: expect.stringContaining("Wrong account") },
    ]);
  });

  test("steers a run, and cancels it only after asking", async () => {
    const door = doors();
    const { host, server, inspector } = await inspect(({ step }) => calling(call("wait", { step })));
    host.registerTool(
      "wait",
      tool(({ step }) => door.pass(`step ${step}`)),
    );
    await host.spawnDelegate({ task: "Wander" });
    await door.reached("step 0");
    const page = await open(linkTo(inspector.url, (await host.listRuns())[0]?.runId ?? ""));
    await press(page, "Steer");
    await page.getByLabel("Message").fill("Go north");
    await press(page, "Send");
    await shows(page, ".panel").toContain("It has not read this message yet: Go north");
    door.open("step 0");
    await door.reached("step 1");
    expect(server.requests.at(-1)?.lastText).toContain("Go north");
    await shows(page, ".said.note").toContain("Go north");

    await press(page, "Cancel");
    expect(await host.collectDelegates({ waitMs: 0 })).toMatchObject({ pending: 1 });
    await press(page, "Cancel the run");
    expect((await host.collectDelegates()).completed).toMatchObject([{ stopReason: "aborted" }]);
    await shows(page, ".panel .status-line").toContain("Cancelled");
  });

  test("continues a paused run on its own host, and says when no host has taken it", async () => {
    const { host, newHost, inspector } = await inspect(({ step }) =>
      step < 2 ? calling(call("look", { step })) : "Found.",
    );
    host.registerTool("look", tool());
    const { runId } = await host.runIsolatedAgent(agent("scout"), "Scout", { leg: { budgetToolCalls: 1 } });
    const page = await open(linkTo(inspector.url, runId));
    await shows(page, ".panel .status-line").toContain("Paused Used up its tool calls");
    await press(page, "Continue");
    await shows(page, ".action").toContain("A running host named “reviews” takes it up");
    await press(page, "Queue the next leg");
    await expect.poll(() => host.getRun(runId)).toMatchObject({ phase: "paused", toolCallsUsed: 2 });

    await host.dispose();
    await press(page, "Continue");
    await press(page, "Queue the next leg");
    await shows(page, ".panel").toMatch(/No living process has it.* a host named “reviews”, .* calls recover/);
    const next = await newHost();
    next.registerTool("look", tool());
    await next.recover();
    await shows(page, ".panel .status-line").toContain("Completed");
  });

  test("shows markup from users, models and tools as text", async () => {
    const markup = (from: string) => `<img src=/${from} class=injected>`;
    const { host, inspector } = await inspect([
      { text: markup("model"), ...calling(call("read", { path: markup("input") })) },
      "Done.",
    ]);
    host.registerTool(
      "read",
      tool(() => markup("tool")),
    );
    await host.spawnDelegate({ task: markup("task"), sessionId: markup("session") });
    await host.collectDelegates({ sessionId: markup("session") });
    const page = await open(inspector.url);
    await shows(page, ".trees").toContain(markup("session"));
    await page.locator("a.tree").click();
    await page.locator("a.lane").click();
    for (const [tab, selector] of [
      ["Conversation", ".said"],
      ["Report", ".report"],
    ] as const) {
      await follow(page, tab);
      for (const from of ["task", "model", "input", "tool"]) await shows(page, selector).toContain(markup(from));
      expect(await page.locator(".injected").count()).toBe(0);
    }
  });

  test("shows a reply's model and reasoning, a tool's picture, and what the cache saved", async () => {
    const usage = { input: 1_000_000, cachedInput: 500_000, output: 0 };
    const { host, inspector } = await inspect(
      [{ reasoning: "Look first.", ...calling(call("shoot")), usage }, "Done."],
      {
        modelInfo: { "scripted/model": { inputPrice: 2, cachedInputPrice: 1, outputPrice: 1 } },
      },
    );
    host.registerTool("shoot", camera());
    const page = await open(linkTo(inspector.url, (await host.generate("Shoot")).runId));
    await shows(page, ".tab").toMatch(/Reasoning Look first\. scripted\/model 1M tokens · \$1\.50/);
    await expect.poll(() => page.evaluate(`document.querySelector(".files img")?.naturalWidth`)).toBe(1);
    await shows(page, ".summary").toContain("Saved by the cache $0.50");
  });

  test("shows the files that a worker changed, and its edits as diffs", async () => {
    const root = temporaryFolder();
    writeFileSync(join(root, "a.txt"), "one\ntwo\n");
    const edit = call("edit_file", { path: "a.txt", oldText: "one\ntwo", newText: "one\n2" });
    const { host, inspector } = await inspect([calling(call("read_file", { path: "a.txt" })), calling(edit), "Done."]);
    host.registerTools(workspaceTools({ root, write: true }));
    const page = await open(linkTo(inspector.url, (await host.runIsolatedAgent(agent("editor"), "Edit")).runId));
    await follow(page, "Changes");
    await shows(page, ".tab").toMatch(/^Changed a.txt There is no diff: .+ edit_file path "a.txt" one - two \+ 2$/);
  });

  test("shows what a worker's command changed", async () => {
    const { root } = repository({ "a.txt": "one\ntwo\n" });
    const script = [calling(call("run_command", { command: "echo three >> a.txt" })), "Done."];
    const { host, viewer } = await inspect(script, { approvals: () => ({ approved: true }) });
    await using inspector = await startInspector(viewer, { root });
    host.registerTools(workspaceTools({ root, write: true, shell: true, isolation: "worktree" }));
    const { runId } = await host.runIsolatedAgent(agent("editor"), "Edit");
    const page = await open(linkTo(inspector.url, runId));
    await follow(page, "Changes");
    await shows(page, ".diff").toContain("one two +three");
  });

  test("is searched and walked by keyboard alone", async () => {
    const { host, inspector } = await inspect();
    for (const input of ["Feed the hens", "Mend the fence", "Mend the gate"]) await host.generate(input);
    const page = await open(inspector.url);
    await shows(page, ".trees").toContain("hens");
    await page.keyboard.press("/");
    await page.keyboard.type("mend #");
    await shows(page, "main").toContain("No tree matches");
    await page.keyboard.press("Backspace");
    await shows(page, "a.tree b").toBe("Mend the gate Mend the fence");
    for (const key of ["ArrowDown", "j", "Enter"]) await page.keyboard.press(key);
    await shows(page, ".timeline").toContain("Mend the fence");
    for (const key of ["j", "Enter"]) await page.keyboard.press(key);
    await shows(page, ".panel:focus").toContain("Conversation");
    await page.keyboard.press("Escape");
    await shows(page, ".lane:focus").toContain("Mend the fence");
    await page.keyboard.press("Escape");
    await shows(page, "a.tree b").toBe("Mend the gate Mend the fence");
  });

  test("pages a wide tree and a long report, and finds a line in it", async () => {
    const lines = times(9000, (index) => `line ${index}`).join("\n");
    const { host, inspector } = await inspect(
      supervising([times(120, (index) => ask("digger", `dig ${index}`))], ({ task, step }) =>
        task === "dig 119" && step === 0 ? calling(call("read")) : "Dug.",
      ),
    );
    host.registerTool(
      "read",
      tool(() => lines),
    );
    host.registerAgentTool(agent("digger"));
    await host.generate("Dig");
    const page = await open(
      linkTo(inspector.url, (await host.listRuns({ limit: 200 })).find((run) => run.label === "dig 119")?.runId),
    );
    await shows(page, "main .pager").toContain("Runs 101–121 of 121");
    await follow(page, "Previous");
    await expect.poll(() => page.locator("a.lane").count()).toBe(100);

    await follow(page, "Whole result");
    await shows(page, ".report").toMatch(/^line 0 line 1 /);
    await follow(page, "Report");
    await shows(page, ".report").toMatch(/^# digger/);
    await page.locator(".panel").getByRole("link", { name: "Next" }).click();
    await shows(page, ".report").toMatch(/line 8999$/);
    await page.getByLabel("Find lines in the report").fill("LINE 1234");
    await shows(page, ".hits").toMatch(/^line 1234 1\d% in$/);
    await follow(page, /line 1234/);
    await shows(page, ".report mark").toBe("line 1234");
    await shows(page, ".report").toContain("line 1233 line 1234 line 1235");
  });

  test("fits a narrow window, follows the system's theme, and remembers a chosen one", async () => {
    const { host, inspector } = await inspect();
    await host.generate({ input: "W".repeat(300), sessionId: "S".repeat(300) });
    const page = await open(inspector.url, { viewport: { width: 360, height: 700 }, colorScheme: "dark" });
    const overflowing = `[...document.querySelectorAll("html, main, .panel, .tab")].filter((box) => box.scrollWidth > box.clientWidth).length`;
    for (const selector of ["a.tree", "a.lane", ".said.user"]) {
      await page.locator(selector).waitFor();
      expect(await page.evaluate(overflowing), selector).toBe(0);
      await page.locator(selector).click();
    }
    const brightness = async () =>
      Number((await page.evaluate<string>("getComputedStyle(document.body).backgroundColor")).match(/\d+/));
    expect(await brightness()).toBeLessThan(50);
    await press(page, "Theme: auto");
    await page.reload();
    await expect.poll(brightness).toBeGreaterThan(200);
  });

  test("explains a link with an old token, and one to a run that is gone", async () => {
    const { inspector } = await inspect();
    await shows(await open(`${inspector.url}0`), "body").toContain("Open the link that the inspector printed");
    await shows(await open(`${inspector.url}#tree=absent`), "[role=alert]").toContain(
      "There is no run absent in this store",
    );
  });
});
