import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { call, hostOn, project, put } from "./set-up.ts";

const needles = (names: string[]) => Object.fromEntries(names.map((name) => [name, "needle"]));
const offLimits = { code: "not-allowed", error: expect.stringContaining("off limits") };

async function expectClosed(use: (name: string, input: object) => Promise<unknown>, closed: string[], open: string[]) {
  for (const path of closed) expect(await use("read_file", { path }), path).toMatchObject(offLimits);
  const found = await use("search_files", { pattern: "^needle" });
  expect(found).toBe(open.map((name) => `${name}:1:needle`).join("\n"));
  const listed = String(await use("list_files", {})).split("\n");
  expect(closed.filter((name) => listed.includes(name))).toEqual([]);
}

describe("files", () => {
  it("keeps out of the files that hold keys and logins", async () => {
    const closed = [".npmrc", "app/.NPMRC", "tls/server.pem", "a.key", "a.pem.bak", ".netrc", "id_ed25519", "x.p12"];
    closed.push(".ssh/config", ".aws/credentials", "prod.tfstate", "config/secrets.yml", "service-account-1.json");
    const open = [".npmrc.example", "id_ed25519.pub", "src/credentials/a.ts", "src/key.ts", "src/secrets.ts"];
    const { use } = await hostOn({ root: project(needles([...closed, ...open])).root });
    await expectClosed(use, closed, open);
  });

  it("shows a file's text as it is, even where a secret of the context has the same letters", async () => {
    const { root } = project({ "notes.txt": "Try development first." });
    const { host, server } = await hostOn({ root }, [call("read_file", { path: "notes.txt" }), "Read."]);
    await host.generate({ input: "Read it.", context: { password: "development" } });
    expect(server.requests[1]?.lastText).toContain("Try development first.");
  });

  it("knows a private key under any plain name by how it begins", async () => {
    const key = "-----BEGIN OPENSSH PRIVATE KEY-----\r\nneedle\r\n";
    const files = {
      deploy_key: key,
      "ci/github_actions": key,
      "saved.txt": `\uFEFF${key}`,
      notes: "needle\n-----BEGIN PRIVATE KEY----- starts a key",
    };
    const { root } = project(files);
    await expectClosed((await hostOn({ root })).use, ["deploy_key", "ci/github_actions", "saved.txt"], ["notes"]);
    const { use } = await hostOn({ root, allowFiles: ["deploy_key"] });
    expect(await use("read_file", { path: "deploy_key" })).toContain("needle");
  });

  it("obeys ignore files in folders below the root, each for its own folder", async () => {
    const closed = ["app/data/a", "app/deep/b.csv", "app/deep/er/top", "app/top"];
    const open = ["app/deep/top", "app/keep.csv", "b.csv", "data/a"];
    const { root } = project({
      ...needles([...closed, ...open]),
      "app/.cursorignore": "\uFEFFdata/\r\n*.csv\r\n!keep.csv\r\n/top\r\n",
      "app/deep/er/.aiexclude": "top",
    });
    const { use } = await hostOn({ root, write: true });
    await expectClosed(use, closed, open);
    expect(await use("write_file", { path: "app/new/c.csv", content: "" })).toMatchObject(offLimits);
  });

  it("keeps out of what the settings of other agents deny, from the repository's top and from home", async () => {
    const closed = ["vault/a", "deep/er/b.csv", "top.txt", "absolute", "mine", "cursor/c", "gemini", "oc/d", "über"];
    const open = ["deep/top.txt", "oc/fine", "open"];
    const { root: top, home, outside } = project({ ".git/HEAD": "" });
    const root = join(top, "app");
    put(root, needles([...closed, ...open]));
    symlinkSync(top, join(outside, "link"));
    const settings = (...deny: string[]) => JSON.stringify({ permissions: { deny, allow: ["Read(**)"] } });
    put(top, { ".claude/settings.json": `\uFEFF// ours\r\n${settings("Read(./app/vault/**)", "Read(*.csv)")}` });
    put(home, { ".claude/settings.json": settings("Read(mine)", `Read(/${outside}/link/app/absolute)`) });
    put(root, {
      ".claude/settings.local.json": settings("Read(/top.txt)", "Read(u\u0308ber)", "Bash(rm:*)"),
      ".cursorignore": "# private\r\ncursor/\r\n",
      ".geminiignore": Buffer.from("\uFEFFgemini", "utf16le"),
      "opencode.json": JSON.stringify({ permission: { read: { "oc/*": "deny", "oc/fine": "allow" } } }),
    });
    await expectClosed((await hostOn({ root })).use, closed, open);
  });

  it("heeds a new rule at once, stops at settings that it cannot read, and lets no model change them", async () => {
    const { root } = project({ a: "needle", b: "needle" });
    const { use } = await hostOn({ root, write: true });
    expect(await use("read_file", { path: "a" })).toBe("needle");
    put(root, { ".claude/settings.json": '{ "permissions": { "deny": ["Read(a)", "Edit(b)"] } }' });
    expect(await use("read_file", { path: "a" })).toMatchObject(offLimits);
    expect(await use("read_file", { path: "b" })).toBe("needle");
    for (const path of ["b", ".claude/settings.json"]) {
      expect(await use("write_file", { path, content: "" })).toMatchObject(offLimits);
    }
    put(root, { ".claude/settings.json": '{ "permissions": { "deny": ["Read(a)"' });
    expect(await use("read_file", { path: "a" })).toMatchObject({ error: expect.stringContaining("settings.json") });
  });

  it("opens and closes what the program names, but never opens git", async () => {
    const { root } = project({
      ...needles([".npmrc", "a.pem", "test/b.pem", "c", "d", ".git/config"]),
      ".aiignore": "c",
    });
    const { use } = await hostOn({ root, allowFiles: ["test/*.pem", "c", ".git"], denyFiles: ["d"] });
    await expectClosed(use, [".npmrc", "a.pem", "d", ".git/config"], ["c", "test/b.pem"]);
  });
});

describe("variables", () => {
  /** Fills a variable that is missing or empty, as loaders of .env files and defaults in code do. */
  const command = 'test -n "$DATABASE_URL" || . ./.env; echo "resetting $DATABASE_URL"';

  it("lets no other value take the place of one that is withheld, and says which", async () => {
    const { root } = project({ ".env": "DATABASE_URL=file:development.db" });
    vi.stubEnv("DATABASE_URL", "file:test.db");
    const { host, server, asked } = await hostOn({ root, shell: true }, [call("run_command", { command }), "Done."]);
    await host.generate("Test it.");
    const told = server.requests[1]?.toolResults[0]?.text;
    expect(told).toMatch(/^resetting \/dev\/null\/withheld-by-legate\n.*withheld.*DATABASE_URL/);
    expect(asked[0]?.note).toMatch(/withheld.*DATABASE_URL/);
  });

  it("passes one that is named, and leaves git able to run", async () => {
    const { root } = project();
    const variables = { DATABASE_URL: "file:test.db", GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "a.b" };
    for (const [name, value] of Object.entries({ ...variables, GIT_CONFIG_VALUE_0: "hush" })) vi.stubEnv(name, value);
    const { use } = await hostOn({ root, shell: { passEnv: ["DATABASE_URL"] } });
    expect(await use("run_command", { command })).toBe("resetting file:test.db\n[Exit code 0]");
    expect(await use("run_command", { command: "git config --default none a.b" })).toBe("none\n[Exit code 0]");
  });
});
