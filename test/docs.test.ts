import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { startChatServer } from "legate/testing";
import { build } from "rolldown";
import { afterAll, beforeAll, expect, test } from "vitest";
import { temporaryFolder } from "./support/fixture.ts";
import { examples, improvising, pages, playing, root } from "./support/manual.ts";

const run = promisify(execFile);

// Inside the checkout, so that the examples find the packages that they import.
let folder: string;
beforeAll(async () => {
  mkdirSync(join(root, "test/.scratch"), { recursive: true });
  folder = mkdtempSync(join(root, "test/.scratch/docs-"));
  for (const { name, code } of examples) writeFileSync(join(folder, `${name}.ts`), `${code}\nexport {};\n`);
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ extends: join(root, "tsconfig.json"), include: ["*.ts", join(root, "src/**/*.d.ts")] }),
  );
  // Built once, since compiling the source in each process takes several times as long as its example does.
  await build({
    input: examples.map(({ name }) => join(folder, `${name}.ts`)),
    // Rolldown brings its own helper for `await using`, which Node 20 lacks.
    external: (id) => /^[^./\0]/.test(id) && !/^(legate|@oxc-project)(\/|$)/.test(id),
    platform: "node",
    transform: { target: "node20" },
    tsconfig: join(folder, "tsconfig.json"),
    logLevel: "silent",
    output: { dir: join(folder, "built") },
  });
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test.for(examples)("$name runs as its page says", async ({ name, script, outputs }, { signal }) => {
  const played = script && playing(script);
  await using server = await startChatServer(played?.reply ?? improvising());
  const env = {
    PATH: process.env.PATH,
    LEGATE_MODEL: "openai/scripted",
    OPENAI_BASE_URL: server.baseURL,
  };
  const cwd = temporaryFolder();
  const start = () => run(process.execPath, [join(folder, "built", `${name}.js`)], { cwd, env, signal });

  const printed: string[] = [];
  // An example that is run again may have killed itself, to show a crash.
  for (const _ of outputs.slice(1))
    printed.push((await start().catch((error) => (error.signal === "SIGKILL" ? error : Promise.reject(error)))).stdout);
  printed.push((await start()).stdout);

  if (outputs.length > 0) expect(printed).toEqual(outputs);
  server.assertDone();
  expect([...(played?.unused ?? [])]).toEqual([]);
  const results = server.requests.flatMap(({ toolResults }) => toolResults);
  expect(results.length > 0).toBe(server.requests.some(({ tools }) => tools.length > 0));
  if (script) expect(results.filter(({ json }) => ["invalid-input", "not-found"].includes(json?.code))).toEqual([]);
});

test("every example and every script on the pages is found", () => {
  const count = (opening: RegExp): number => pages.flatMap(({ text }) => text.match(opening) ?? []).length;
  expect(examples).toHaveLength(count(/^```ts$/gm));
  expect(examples.filter(({ script }) => script)).toHaveLength(count(/^<!-- script/gm));
});

test("the examples pass the type checker", { timeout: 180_000 }, async () => {
  const { stdout, code = 0 } = await run("npx", ["tsc", "-p", folder, "--listFiles"], { cwd: root }).catch(
    (error) => error,
  );
  expect(stdout.match(/^.*error TS.*$/gm)).toBeNull();
  expect(code).toBe(0);
  expect(examples.filter(({ name }) => !stdout.includes(`${name}.ts`))).toEqual([]);
});

test("every link between pages leads somewhere", () => {
  const anchorsOf = (path: string) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)$/gm)].map(([, title = ""]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(root, dirname(path), file) : join(root, path);
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${path}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
