import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Browser } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const inProject = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const tsx = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

/** Runs examples/chat as a program of its own. */
export async function startExample(cwd: string, settings: Record<string, string> = {}) {
  const env = { PATH: process.env.PATH, TSX_TSCONFIG_PATH: inProject("tsconfig.json"), PORT: "0", ...settings };
  const argv = ["--import", tsx, inProject("examples/chat/server.ts")];
  const child = spawn(process.execPath, argv, { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const kill = async () => void (await (child.kill("SIGKILL") && exited));
  for await (const url of createInterface(child.stdout)) return { url, kill };
  throw new Error("The example ended before it listened.");
}

/** A visitor with a browser of their own. The test fails if their page throws. */
export async function visit(browser: Browser, url: string) {
  const page = await browser.newPage();
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url);
  const box = page.getByLabel("Message");
  return {
    page,
    box,
    say: (text: string) => box.fill(text).then(() => box.press("Enter")),
    press: (name: string) => page.getByRole("button", { name }).click(),
    see: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    /** Waits until the count has gone on from where it is now, and checks that no number is missing or repeated. */
    async seeCounting() {
      const numbers = async () => (await page.locator("article.assistant").last().innerText()).split(" ").slice(0, -1);
      const { length } = await numbers();
      await expect
        .poll(async () => (await numbers()).length, { timeout: 40_000, interval: 100 })
        .toBeGreaterThan(length + 4);
      const counted = await numbers();
      expect(counted.map(Number)).toEqual(counted.map((_, index) => index + 1));
    },
    messages: () => page.locator("article").allInnerTexts(),
  };
}
