// Short words for driving the page in a browser.
import { execSync } from "node:child_process";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { chromiumPath, launchBrowser } from "./browser.ts";

const skipped = !chromiumPath && process.env.LEGATE_REQUIRE_ALL_TESTS !== "1";
if (skipped) process.stderr.write("Skipping the inspector's browser tests: Chromium is not on PATH.\n");

/** The test fails if the page throws, breaks its content policy, or asks anything of another origin. */
type Open = (url: string, options?: BrowserContextOptions) => Promise<Page>;

export function inBrowser(title: string, tests: (open: Open) => void) {
  describe.skipIf(skipped)(title, () => {
    let browser: Browser;
    beforeAll(async () => {
      execSync("npm run build:inspector");
      browser = await launchBrowser();
    });
    afterAll(() => browser?.close());
    tests(async (url, options) => {
      const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
      const faults: string[] = [];
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
      page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
      onTestFinished(async () => {
        await page.close();
        expect(faults).toEqual([]);
      });
      await page.goto(url);
      return page;
    });
  });
}

export const textOf = async (page: Page, selector: string) =>
  (await page.locator(selector).allInnerTexts()).join("\n").replace(/\s+/g, " ");
export const shows = (page: Page, selector: string) => expect.poll(() => textOf(page, selector), { interval: 100 });
export const press = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true }).click();
export const follow = (page: Page, name: string | RegExp) =>
  page.getByRole("link", { name, exact: true }).first().click();
export const linkTo = (url: string, runId = "") => `${url}#tree=${runId}&run=${runId}`;
