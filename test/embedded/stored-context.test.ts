import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Legate } from "legate";
import { expect, test } from "vitest";
import { latch, setUp, temporaryFolder } from "../support/fixture.ts";

/** A turn that is cut off before its tool call, and a second host that could take it up. */
async function interruptedTurn(hostContext: Record<string, unknown>, context: Record<string, unknown>) {
  const folder = temporaryFolder();
  const asked = latch();
  let restarted = false;
  const { host, newHost } = await setUp(
    ({ step, lastText }) => {
      asked.open();
      if (!restarted) return new Promise<string>(() => {});
      return step === 0 ? { toolCalls: [{ name: "whoami" }] } : lastText;
    },
    { name: "service", store: join(folder, "store.db") },
  );
  const equip = (each: Legate) =>
    each.registerTool("whoami", {
      description: "",
      inputSchema: {},
      execute: (_, { tenant, apiKey }) => `${tenant} ${apiKey}`,
    });
  equip(host);
  host.setToolContext(hostContext);
  const turn = host.generate({ input: "go", context });
  await asked.opened;
  await host.dispose();
  restarted = true;
  const files = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map(({ name }) => readFileSync(join(folder, name), "latin1")).join("");
  const next = await newHost();
  equip(next);
  return { stored, next, runId: (await turn).runId };
}

test.each<[string, Record<string, unknown>]>([
  ["by their names", { secretKey: "hush", AWS_SECRET_ACCESS_KEY: "hush", DATABASE_URL: "hush", "x-api-key": "hush" }],
  [
    "at any depth",
    { http: { headers: { Authorization: "hush" } }, credentials: { id: "hush" }, all: [{ token: "hush" }] },
  ],
  [
    "by their short names",
    { pwd: "hush", creds: "hush", apiKey2: "hush", signingkey: "hush", otp: "hush", DB_URL: "hush" },
  ],
  [
    "inside other text",
    {
      a: "Bearer hush0123456789",
      b: "https://x.test/?sig=hush",
      c: "Server=db;Pwd=hush;",
      d: "sk_live_hush0123456789",
    },
  ],
  [
    "by their form",
    { cache: "redis://:hush@db:6379", backups: ["postgres://u:hush@db/x"], note: "sk-hush0123456789abcdef" },
  ],
])("secrets in the tool context stay out of the store, %s", async (_, secrets) => {
  const { stored } = await interruptedTurn({ apiKey: "hush" }, { tenant: "acme", ...secrets });
  expect(stored).toContain("acme");
  expect(stored).not.toContain("hush");
});

test("a recovered run gets its secret from the new host, if the rest of that context is the same", async () => {
  const { next, runId } = await interruptedTurn({ apiKey: "old" }, { tenant: "acme" });
  await expect(next.resume(runId)).rejects.toThrow('the tool context value "apiKey"');
  next.setToolContext({ apiKey: "new", tenant: "another" });
  await expect(next.resume(runId)).rejects.toThrow('the tool context value "apiKey"');
  next.setToolContext({ apiKey: "new" });
  expect((await next.resume(runId)).content).toBe("acme new");
});

test("the host's secret never stands in for one that a call had replaced", async () => {
  const { next, runId } = await interruptedTurn({ apiKey: "shared" }, { apiKey: "the tenant's" });
  next.setToolContext({ apiKey: "shared" });
  await expect(next.resume(runId)).rejects.toThrow(/the tool context value "apiKey".*give it through resolveContext/);
});
