import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { newProject } from "./project.ts";

test("the demo needs no model, shows the runtime at work, and finds what each folder really holds", async () => {
  const note = "TODO count pears too";
  const many = Array.from({ length: 2100 }, (_, index) => [`big/data/${index}.txt`, "x\n"]);
  const { legate, server } = await newProject([], {
    "small/README.md": "# Orchard\n\n[![badge](x)](y)\n\nOrchard counts [apples](z). It is quick.\n",
    "small/src/count.py": `a = 1\n# ${note}\nb = 2\nc = 3\nd = 4\ne = 5\n`,
    "empty/.gitignore": "*",
    ...Object.fromEntries(many),
  });
  const demo = (...args: string[]) => legate(["demo", ...args], { env: { LEGATE_MODEL: "" } });
  const [small, empty, big] = await Promise.all([demo("small"), demo("empty", "--json"), demo("big")]);

  for (const { code, stderr } of [small, empty, big]) {
    expect(code).toBe(0);
    expect(stderr).toContain("The model is scripted");
    for (const moment of ["joined", "refused", "out of order", "read back"]) expect(stderr).toContain(`${moment}  w`);
  }
  expect(small.stdout).toContain("2 files: .md (1), .py (1)");
  expect(small.stdout).toContain("11 lines in 2 text files");
  expect(small.stdout).toContain("longest: src/count.py (6)");
  expect(small.stdout).toContain('"Orchard counts apples."');
  expect(small.stdout).toContain(`src/count.py:2 ${note}`);
  expect(empty.json()).toMatchObject({ content: expect.stringMatching(/Files +None/), workers: { length: 4 } });
  expect(big.stdout).toMatch(/2,100 files\n +largest folders: data\/ \(2100\)/);
  expect(big.stdout).toContain("500 lines in the first 500 of 2,100 text files");
  expect(server.stats.requests).toBe(0);
});

test("the demo goes on to a coding scene, whose conflict a worker mends, and leaves nothing of it behind", async () => {
  const { legate, home } = await newProject([]);
  const { code, stdout, stderr } = await legate(["demo"], { env: { TMPDIR: home } });
  expect(code).toBe(0);
  expect(stderr).toMatch(/four workers survey.*merged {2}w.*conflict {2}w.*merged {2}w.*\+export \* from/s);
  expect(stdout).toContain("Exported: add, multiply, subtract");
  expect(readdirSync(home)).toEqual([]);
});
