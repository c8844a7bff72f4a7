import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { startChatServer } from "legate/testing";
import { expect, onTestFinished, test } from "vitest";
import { newDatabase } from "../support/new-database.ts";

const run = promisify(execFile);

test("the manual's example passes the type checker, runs on PostgreSQL, and prints what the manual says", async () => {
  const page = readFileSync("docs/guides/fleet.md", "utf8");
  const [, code = "", printed] = /^```ts postgres\n(.*?)^```\n\n```text\n(.*?)^```/ms.exec(page) ?? [];
  // Inside the checkout, so that the example finds the package.
  mkdirSync("test/.scratch", { recursive: true });
  const folder = mkdtempSync("test/.scratch/fleet-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "example.ts"), code);
  const config = { extends: "../../../tsconfig.json", include: [".", "../../../src/**/*.d.ts"] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  await run("npx", ["tsc", "-p", folder]);

  await using server = await startChatServer();
  const env = { DATABASE_URL: await newDatabase(), LEGATE_MODEL: "openai/scripted", OPENAI_BASE_URL: server.baseURL };
  const { stdout } = await run(process.execPath, ["--import", "tsx", join(folder, "example.ts")], { env });
  expect(stdout).toBe(printed);
  expect(server.requests).toMatchObject([{ task: "Review src/index.ts" }]);
});
