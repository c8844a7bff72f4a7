import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { env, root, run } from "./run.ts";

const specifiers = Object.keys(manifest.exports).flatMap((path) =>
  path.endsWith(".json") ? [] : `legate${path.slice(1)}`,
);
const [scratch, tarball] = [inject("scratch"), inject("tarball")];
const tool = (name: string) => join(root, "node_modules/.bin", name);

test("publint finds nothing", async () => {
  expect(await run(root, tool("publint"), "run", tarball, "--strict")).toContain("All good");
});

test("the types are right for an ESM package", async () => {
  expect(
    await run(root, tool("attw"), tarball, "--profile", "esm-only", "--format", "ascii", "--no-color"),
  ).not.toContain("Resolution failed (node16");
});

describe.each([
  ["a tarball", tarball],
  ["a git URL", `git+${pathToFileURL(root).href}`],
])("installed from %s", (name, source) => {
  const app = join(scratch, name.replaceAll(" ", "-"));
  const legate = join(app, "node_modules/.bin/legate");
  let installLog: string;

  beforeAll(async () => {
    mkdirSync(app);
    writeFileSync(join(app, "package.json"), '{ "private": true }');
    installLog = await run(app, "npm", "install", "--foreground-scripts", source, "@types/node@20");
  });

  test("it warns of no engine, compiles nothing, and leaves out the fleet's peers", () => {
    expect(installLog).not.toMatch(/EBADENGINE|gyp info/);
    const files = readdirSync(join(app, "node_modules"), { recursive: true, encoding: "utf8" });
    expect(files.filter((file) => /build.Release/.test(file))).toEqual([]);
    expect(["bullmq", "pg"].filter((peer) => existsSync(join(app, "node_modules", peer)))).toEqual([]);
  });

  test("its README's links to the manual lead to pages that came with it", () => {
    const folder = join(app, "node_modules/legate");
    const links = readFileSync(join(folder, "README.md"), "utf8").match(/(?<=\]\()docs\/[^)#]+/g) ?? [];
    expect(links).toContain("docs/tutorial.md");
    expect(links.filter((link) => !existsSync(join(folder, link)))).toEqual([]);
  });

  test.each([
    ["mjs", (specifier: string) => `await import("${specifier}")`],
    ["cjs", (specifier: string) => `require("${specifier}")`],
  ])("every subpath loads in an .%s file, and a turn runs", async (extension, load) => {
    writeFileSync(
      join(app, `use.${extension}`),
      `${specifiers.map((specifier) => `if (Object.keys(${load(specifier)}).length === 0) process.exit(1);`).join("\n")}
       const { Legate } = ${load("legate")};
       const { scriptedModel } = ${load("legate/testing")};
       new Legate({ model: scriptedModel(["scripted answer"]) }).generate("go").then((turn) => console.log(turn.content));`,
    );
    expect(await run(app, process.execPath, `use.${extension}`)).toBe("scripted answer\n");
  });

  test("its types check in strict mode, from ESM and from require", async () => {
    const imports = specifiers.map((specifier, index) => `import * as part${index} from "${specifier}";`).join("\n");
    const program = `${imports}
      const turn: Promise<part0.GenerateResult> = new part0.Legate().generate("go");
      // @ts-expect-error a misspelt option
      new part0.Legate({ modle: "a/b" });`;
    for (const extension of ["mts", "cts"]) writeFileSync(join(app, `types.${extension}`), program);
    expect(
      await run(
        app,
        tool("tsc"),
        "--strict",
        "--exactOptionalPropertyTypes",
        "--noEmit",
        "--module",
        "nodenext",
        "--types",
        "node",
        "types.mts",
        "types.cts",
      ),
    ).toBe("");
  });

  test("the demo runs, and the inspector then shows its runs", async () => {
    expect(await run(app, legate, "demo", "--store", "demo.db")).toMatch(/scripted/i);
    const inspector = spawn(legate, ["inspect", "--port", "0", "--store", "demo.db"], { cwd: app, env });
    onTestFinished(async () => {
      inspector.kill();
      await once(inspector, "exit");
    });
    let printed = "";
    for (const stream of [inspector.stdout, inspector.stderr]) stream.on("data", (chunk) => (printed += chunk));
    await expect.poll(() => printed, { timeout: 20_000 }).toMatch(/http:\/\/127\.0\.0\.1:\d+\/\S*\s/);
    const link = new URL(printed.match(/http:\S+/)?.[0] as string);
    const page = await fetch(link);
    expect(await page.text()).toContain("<script");
    expect((await fetch(new URL("/api/runs", link))).status).toBe(401);
  });
});
