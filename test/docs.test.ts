import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { startChatServer } from "legate/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { temporaryFolder } from "./support/fixture.ts";

const run = promisify(execFile);
const root = fileURLToPath(new URL("..", import.meta.url));
const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(root, "docs"), { recursive: true }).map((name) => `docs/${name}`),
]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));
const examples = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => ({
    name: `${path.replace(/\W/g, "-")}-${index + 1}`,
    code,
  })),
);

// Inside the checkout, so that the examples find the packages that they import.
let folder: string;
beforeAll(() => {
  mkdirSync(join(root, "test/.scratch"), { recursive: true });
  folder = mkdtempSync(join(root, "test/.scratch/docs-"));
  for (const { name, code } of examples) writeFileSync(join(folder, `${name}.ts`), `${code}\nexport {};\n`);
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ extends: join(root, "tsconfig.json"), include: [".", join(root, "src/**/*.d.ts")] }),
  );
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test.each(examples)("$name runs to its end", async ({ name }) => {
  await using server = await startChatServer();
  const loader = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
  const env = {
    PATH: process.env.PATH,
    TSX_TSCONFIG_PATH: join(folder, "tsconfig.json"),
    LEGATE_MODEL: "openai/scripted",
    OPENAI_BASE_URL: server.baseURL,
  };
  await run(process.execPath, ["--import", loader, join(folder, `${name}.ts`)], { cwd: temporaryFolder(), env });
  expect(server.stats.refused).toEqual([]);
});

test("the examples pass the type checker", async () => {
  const checked = await run("npx", ["tsc", "-p", folder], { cwd: root }).catch((error) => error);
  expect(checked.stdout).toBe("");
});

test("every link between pages leads somewhere", () => {
  const anchorsOf = (path: string) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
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
