// examples/chat, in Chromium.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { chromiumPath, launchBrowser } from "../inspector/browser.ts";
import { png } from "../support/sample-files.ts";
import { startExample, visit } from "./example-app.ts";

describe.skipIf(!chromiumPath)("the chat example", () => {
  let folder: string;
  let browser: Browser;
  let server: Awaited<ReturnType<typeof startExample>>;
  const open = (chat: string, account = "acme") => visit(browser, `${server.url}/?chat=${chat}&account=${account}`);

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "legate-chat-"));
    [browser, server] = await Promise.all([launchBrowser(), startExample(folder)]);
  });

  afterAll(async () => {
    await Promise.all([browser.close(), server.kill()]);
    rmSync(folder, { recursive: true, force: true });
  });

  it("shows workers' progress, to their own account alone", async () => {
    const { say, see } = await open("workers");
    await see("Scripted model");
    await say("compare");
    await see('Worker "North Shop": running');
    await see('Worker "North Shop": completed');
    await see("South Shop is cheaper.");
    const other = await open("workers", "globex");
    await other.box.waitFor();
    expect(await other.messages()).toEqual([]);
  });

  it("resumes an answer after a reload, and stops the turn itself", async () => {
    const { page, say, see, seeCounting, press, messages } = await open("reload");
    await say("count");
    await seeCounting();
    await page.reload();
    await seeCounting();

    await press("Stop");
    await see("Stopped.");
    const shown = await messages();
    expect((await page.request.get(`${server.url}/api/chat/reload/stream`)).status()).toBe(204);
    // The page shows the stored reply, and then builds it again from the stream that it resumes.
    const resumed = page.waitForResponse(/stream\?from=/);
    await page.reload();
    await resumed;
    await expect.poll(messages).toEqual(shown);
  });

  it("makes one turn of a double click, and of a request that arrives twice", async () => {
    const { page, box, see, messages } = await open("twice");
    await page.route("**/api/chat", (route) => Promise.all([route.fetch(), route.continue()]));
    await box.fill("Hello");
    await page.getByRole("button", { name: "Send" }).dblclick();
    await see("words below.");
    await page.reload();
    await see("words below.");
    expect(await messages()).toHaveLength(2);
  });

  it("takes a pasted picture", async () => {
    const { page, box, press, see } = await open("picture");
    await box.focus();
    await page.evaluate(`{
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([new Uint8Array([${[...png]}])], "dot.png", { type: "image/png" }));
      document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }`);
    await page.getByAltText("To be sent").waitFor();
    await press("Send");
    await see("I got a file of type image/png.");
    await page.reload();
    expect(await page.getByAltText("dot.png").getAttribute("src")).toContain(png.toString("base64"));
  });

  it("shows a late worker's answer, also after another message", async () => {
    const { say, see, messages } = await open("late");
    await say("audit");
    await see("I will write when it is done.");
    await say("Hello");
    await see("The audit is done, and all orders add up.");
    await see(/orders\.": completed/);
    expect(await messages()).toHaveLength(5);
  });

  it("takes an approval and an answer, and goes on counting, after the server was killed", async () => {
    const [payer, buyer, reader] = [await open("approval"), await open("question", "globex"), await open("killed")];
    await Promise.all([payer.say("refund"), buyer.say("deliver")]);
    await Promise.all([payer.see("Allow refund"), buyer.see("Where should it go?")]);
    await reader.say("count");
    await reader.seeCounting();
    await server.kill();
    server = await startExample(folder, { PORT: new URL(server.url).port });

    await buyer.page.reload();
    await Promise.all([payer.press("Approve"), buyer.press("Office")]);
    await Promise.all([payer.see("Order 12 of acme is refunded."), buyer.see("It will go to: Office")]);
    await reader.seeCounting();
  }, 120_000);
});
