import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { Legate, type LegateOptions } from "legate";
import { scriptedModel, startChatServer } from "legate/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { migrate, migrations } from "../../src/store/migrations.ts";
import { one } from "../../src/store/sql.ts";
import { connect } from "../../src/store/sqlite/connection.ts";
import { Database } from "../../src/store/sqlite/database.ts";
import { temporaryFolder } from "../support/fixture.ts";
import { agent, call, tool } from "./restart.ts";

function hostOn(store: string, options: LegateOptions = {}) {
  const host = new Legate({ store, ...options });
  onTestFinished(() => host.dispose());
  return host;
}

function pathsIn(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name));
}

/** SQLite's shared-memory file holds locks and an index, and no data. */
function contentsOf(folder: string) {
  const files = pathsIn(folder).filter((path) => statSync(path).isFile() && !path.endsWith("-shm"));
  return files.map((path) => [path, statSync(path).mode, readFileSync(path, "latin1")]);
}

function runSql(path: string, sql: string) {
  const connection = connect(path);
  connection.exec(sql);
  connection.close();
}

describe("the store's files", () => {
  it.skipIf(process.platform === "win32").each(["a new file", "an empty file"])(
    "are private, from %s",
    async (from) => {
      const folder = temporaryFolder();
      const path = join(folder, from === "a new file" ? "deep/er" : "", "legate.db");
      if (from === "an empty file") {
        writeFileSync(path, "");
        chmodSync(path, 0o644);
      }
      await hostOn(path).bankArtifact("text", { kind: "note" });
      expect(pathsIn(folder)).toContain(`${path}-wal`);
      expect(pathsIn(folder).filter((file) => statSync(file).mode & 0o077)).toEqual([]);
    },
  );

  it("come down to one that can be copied, once the host is disposed", async () => {
    const [path, copy] = [join(temporaryFolder(), "legate.db"), join(temporaryFolder(), "copy.db")];
    const host = hostOn(path, { name: "app" });
    const { artifactId } = await host.bankArtifact("text", { kind: "note" });
    await host.dispose();
    cpSync(path, copy);
    expect(await hostOn(copy, { name: "app" }).readArtifact(artifactId)).toBe("text");
  });

  it.each([25_000, 250_000])("hold a result of %i characters once, however many legs report it", async (size) => {
    const [legs, path] = [20, join(temporaryFolder(), "legate.db")];
    const model = scriptedModel(({ step }) => call("read", { step }));
    const host = hostOn(path, { model });
    host.registerTool(
      "read",
      tool(({ step }) => `${step}`.padEnd(size, ".")),
    );
    const { runId } = await host.runIsolatedAgent(agent("reader"), "Read", { leg: { budgetToolCalls: 1 } });
    for (let leg = 1; leg < legs; leg++) await host.continueAgent(runId);
    await host.dispose();

    expect(statSync(path).size).toBeGreaterThan(legs * size);
    expect(statSync(path).size).toBeLessThan(legs * size * 1.2 + 600_000);
  });

  it.each([undefined, "*.log"])("ignore themselves in git, and nothing else (rules so far: %s)", async (rules) => {
    const folder = temporaryFolder();
    const git = (...args: string[]) => execFileSync("git", args, { cwd: folder, encoding: "utf8" });
    git("init", "--quiet");
    writeFileSync(join(folder, "agent.md"), "");
    if (rules) writeFileSync(join(folder, ".gitignore"), rules);
    await hostOn(join(folder, "my [1] store.db")).bankArtifact("text", { kind: "note" });
    expect(git("status", "--porcelain")).toBe(`${rules ? "?? .gitignore\n" : ""}?? agent.md\n`);
  });
});

describe("a file that is not a store of this release", () => {
  async function newerStore(path: string) {
    const host = new Legate({ store: path });
    await host.listRuns();
    await host.dispose();
    runSql(path, "UPDATE legate_format SET version = version + 1");
  }

  /** As a killed program leaves it: with commits in its log that the main file lacks. */
  function killedProgram(path: string) {
    const folder = temporaryFolder();
    const connection = connect(join(folder, "other.db"));
    connection.exec("PRAGMA journal_mode = WAL; CREATE TABLE orders (id); INSERT INTO orders VALUES (1)");
    for (const suffix of ["", "-wal"]) cpSync(join(folder, `other.db${suffix}`), `${path}${suffix}`);
    connection.close();
  }

  it.each<[string, (path: string) => unknown, RegExp]>([
    ["a newer store", newerStore, /newer Legate.*Upgrade/],
    ["another program's database", (path) => runSql(path, "CREATE TABLE runs (id)"), /another program's database/],
    ["a database with only a view", (path) => runSql(path, "CREATE VIEW one AS SELECT 1"), /another program's/],
    ["a killed program's database", killedProgram, /another program's database/],
    ["text", (path) => writeFileSync(path, "Notes\n".repeat(1000)), /not a Legate store/],
    ["one character", (path) => writeFileSync(path, "7"), /not a Legate store/],
  ])("is refused and left byte for byte: %s", async (_, make, words) => {
    const folder = temporaryFolder();
    const path = join(folder, "file");
    await make(path);
    const before = contentsOf(folder);
    const host = hostOn(path, { model: "ollama/unused" });
    const refusal = { code: "store-error", message: expect.stringMatching(words) };
    await expect(host.listRuns()).rejects.toMatchObject(refusal);
    await expect(host.bankArtifact("text", { kind: "note" })).rejects.toThrow(path);
    await host.dispose();
    expect(contentsOf(folder)).toEqual(before);
  });
});

describe("a migration", () => {
  const dialect = { key: "TEXT", compact: "" };

  function upgrade(...statements: string[]) {
    const database = new Database(":memory:", "node");
    onTestFinished(() => database.close());
    database.run(one("INSERT INTO counters (scope, name, value) VALUES ('kept', 'kept', 7)"));
    return {
      apply: () =>
        database.transaction(() => database.run(migrate(dialect, "here", [...migrations, () => statements]))),
      read: (sql: string) => database.run(one(sql)),
    };
  }

  it("is applied once to an older store, whose rows stay", () => {
    const { apply, read } = upgrade("ALTER TABLE counters ADD COLUMN extra INTEGER DEFAULT 1");
    apply();
    apply();
    expect(read("SELECT value, extra FROM counters")).toEqual({ value: 7, extra: 1 });
    expect(read("SELECT version FROM legate_format")).toEqual({ version: migrations.length + 1 });
  });

  it("leaves the store as it was if it fails halfway", () => {
    const { apply, read } = upgrade("DELETE FROM counters", "DELETE FROM nowhere");
    expect(apply).toThrow("nowhere");
    expect(read("SELECT value FROM counters")).toEqual({ value: 7 });
    expect(read("SELECT version FROM legate_format")).toEqual({ version: migrations.length });
  });
});

describe("a provider's key", () => {
  const key = "plain-looking-0123456789";

  it.each(["an option", "a variable", "a header", "the address"])(
    "reaches no store, error, event or warning when it is given in %s and the provider echoes it",
    async (where) => {
      await using server = await startChatServer(({ task, step }) =>
        task === "top" && step === 0
          ? call("helper", { task: "job" })
          : { error: { status: task === "top" ? 401 : 500, message: `Bad key ${key}` } },
      );
      const { baseURL } = server;
      onTestFinished(() => void vi.unstubAllEnvs());
      vi.stubEnv("OPENAI_BASE_URL", baseURL);
      if (where === "a variable") vi.stubEnv("OPENAI_API_KEY", key);
      const local = {
        "an option": { baseURL, apiKey: key },
        "a header": { baseURL, headers: { "x-api-key": key } },
        "the address": { baseURL: baseURL.replace("//", `//user:${key}@`) },
      }[where];
      const folder = temporaryFolder();
      const host = hostOn(join(folder, "legate.db"), {
        ...(local ? { providers: { local }, model: "local/model" } : { model: "openai/model" }),
        retry: { maxRetries: 1, baseDelayMs: 1 },
      });
      host.registerAgentTool({ ...agent("helper"), tools: ["unknown"] });
      const events: { type: string }[] = [];
      host.onEvent((event) => events.push(event));
      const error = await host.generate("top").catch((thrown) => thrown);
      await host.dispose();

      expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(["retry", "warning", "run-end"]));
      for (const seen of [inspect(error, { depth: null }), JSON.stringify(events), contentsOf(folder).join()]) {
        expect(seen.includes("Bad key")).toBe(true);
        expect(seen.includes(key)).toBe(false);
      }
    },
  );
});
