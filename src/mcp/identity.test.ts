import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { identity } from "./identity.ts";

it("gives the package's own name and version", () => {
  expect(JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"))).toMatchObject(identity);
});
