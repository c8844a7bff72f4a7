// Photographs the page, light, dark and narrow, over runs of a scripted model. The docs use inspector.png.
// npm run build:inspector && node --import tsx test/inspector/screenshots.ts FOLDER
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { DelegationPool, Legate } from "legate";
import { startInspector } from "legate/inspector";
import { type ScriptedAnswer, type ScriptedError, startChatServer } from "legate/testing";
import { launchBrowser } from "./browser.ts";

const call = (name: string, input: object) => ({ name, input });
const read = (path: string) => call("read_file", { path });
const step = (delayMs: number, text: string, ...toolCalls: ReturnType<typeof call>[]) => ({ delayMs, text, toolCalls });
const history = call("researcher", { task: "Find how refunds were retried before" });
const release = "Review the refunds change before release";

const scripts: Record<string, (ScriptedAnswer | ScriptedError)[]> = {
  [release]: [
    step(
      900,
      "I will split this by concern.",
      call("reviewer", { task: "Check the retry logic for double refunds" }),
      call("reviewer", { task: "Check the new database migration" }),
      call("tester", { task: "Run the payment tests and explain failures" }),
      call("auditor", { task: "Audit every caller of refund()" }),
      call("writer", { task: "Draft the release note" }),
    ),
  ],
  "Check the retry logic for double refunds": [
    step(700, "Starting with the retry loop.", read("src/refunds/retry.ts")),
    step(900, "The idempotency key is made inside the loop, so each try gets a new one. Was that always so?", history),
    step(
      800,
      "It is a regression. I will say so on the pull request.",
      call("post_comment", {
        pr: 482,
        body: "retry.ts:41 makes a new key on each try, so a timeout can refund twice.",
      }),
    ),
  ],
  "Check the new database migration": [
    step(1100, "", read("migrations/0042.sql")),
    step(700, "", history, call("run_command", { command: "psql" })),
    step(1200, "The migration is safe to run online."),
  ],
  "Find how refunds were retried before": [
    step(800, "", read("CHANGELOG.md")),
    step(1000, "Until 3.2, one key served every try of a refund."),
  ],
  "Run the payment tests and explain failures": [
    step(600, "", call("run_tests", { path: "payments" })),
    step(1300, "One test fails.", read("test/refunds.test.ts")),
    step(900, "", call("run_tests", { path: "payments/refunds" })),
    step(60_000, "Done."),
  ],
  "Audit every caller of refund()": [
    step(700, "", read("src/orders/cancel.ts")),
    step(800, "Two of nine callers are checked. The subscription code is next.", read("src/support/goodwill.ts")),
  ],
  "Draft the release note": [step(1400, "", read("docs/releases.md")), step(60_000, "Done.")],
  "Summarise last night's failed jobs": [{ error: { status: 401, message: "The API key has expired." } }],
  "Compare the three queue libraries": [step(300, "", read("a.md")), step(200, "", read("b.md"))],
};

const server = await startChatServer(({ task, step }) => {
  const reply = scripts[task]?.[step] ?? { delayMs: 400, text: "Done." };
  return "error" in reply ? reply : { ...reply, usage: { input: 3100 + step * 2400 + task.length * 20, output: 240 } };
});
const folder = mkdtempSync(join(tmpdir(), "legate-screenshots-"));
const store = join(folder, "legate.db");
const host = new Legate({
  name: "reviews",
  store,
  model: "scripted/model",
  providers: { scripted: { baseURL: server.baseURL } },
  modelInfo: { "scripted/model": { inputPrice: 3, outputPrice: 15 } },
  pool: new DelegationPool({ capacity: 4 }),
  approvals: "queue",
});
const tool = (ms: number, result: string) => ({
  description: "Scripted.",
  inputSchema: { type: "object" },
  execute: () => delay(ms, result),
});
host.registerTools({
  read_file: tool(350, "for (let attempt = 0; attempt < 3; attempt++) {\n  const key = randomUUID();"),
  run_tests: tool(1900, "41 passed, 1 failed"),
  post_comment: { ...tool(100, "Posted."), needsApproval: true },
});
for (const id of ["reviewer", "researcher", "tester", "writer", "auditor"]) {
  const instructions = `You are the team's ${id}. Report only what you have checked.`;
  host.registerAgentTool(
    { id, description: id, instructions },
    id === "auditor" ? { leg: { budgetToolCalls: 2 } } : {},
  );
}

await Promise.allSettled([
  host.generate({ input: "Summarise last night's failed jobs", sessionId: "nightly" }),
  host.generate({ input: "Triage the new bug reports", sessionId: "nightly" }),
  host.generate({ input: "Compare the three queue libraries", sessionId: "research", maxSteps: 2 }),
  host.generate({ input: "Explain what changed in the refunds module", sessionId: "pull-482" }),
]);
const viewer = new Legate({ store });
const inspector = await startInspector(viewer);
const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, deviceScaleFactor: 1.5 });
const shoot = async (name: string) => {
  await delay(500);
  await page.screenshot({ path: join(process.argv[2] ?? ".", `${name}.png`) });
};
await page.goto(inspector.url);
host.generate({ input: release, sessionId: "pull-482" }).catch(() => {});
await page.getByText(release).click();
await page.getByRole("button", { name: "Approve" }).waitFor();
await page.getByRole("link", { name: /double refunds/ }).click();
await delay(2500);
await shoot("inspector");
await page.emulateMedia({ colorScheme: "dark" });
await page.getByRole("link", { name: "Details" }).click();
await shoot("dark-details");
await page.getByRole("link", { name: /Audit every/ }).click();
await page.getByRole("link", { name: "Report" }).click();
await page.getByRole("button", { name: "Continue" }).click();
await page.setViewportSize({ width: 390, height: 860 });
await shoot("narrow-run");
await page.getByRole("link", { name: "Close" }).click();
await shoot("narrow-tree");
await page.emulateMedia({ colorScheme: "light" });
await page.getByRole("link", { name: "Trees" }).click();
await shoot("narrow-list");
await page.setViewportSize({ width: 1280, height: 720 });
await shoot("list");

await browser.close();
await inspector.close();
await Promise.all([viewer.dispose(), host.dispose(), server.close()]);
rmSync(folder, { recursive: true });
