import type { Page } from "legate";
import { expect, test } from "vitest";
import { setUp } from "../support/fixture.ts";

test.each([50_000, 700])("a search in pages of %i finds each line of a long text once, and whole", async (limit) => {
  const { host } = await setUp();
  let text = "";
  const expected: string[] = [];
  // Wherever a search stops reading, some match or its line lies across the cut.
  for (let index = 0; index < 40; index++) {
    const line = `${"a".repeat(index)} Needle 🧵 needle ${index}`;
    text = `${text.padEnd((index + 1) * 65_536 - 1 - 2 * index, "filler\n")}\n`;
    expected.push(`${text.length}: ${line}`);
    text += `${line}\n`;
  }
  const { artifactId } = await host.bankArtifact(text, { kind: "log" });

  const found: string[] = [];
  for (let offset: number | undefined = 0; offset !== undefined; ) {
    const page: Page = await host.operator.readPage(artifactId, { offset, limit, search: "needle" });
    found.push(...page.content.split("\n"));
    offset = page.nextOffset;
  }
  expect(found).toEqual(expected);
});
