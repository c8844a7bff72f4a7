import { exec } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "vitest";

it("infers tool input and extracted data, and exports the types of options and results", async () => {
  const checked = await promisify(exec)("npx tsc -p test/types").catch((error) => error);
  expect({ code: checked.code, stdout: checked.stdout }).toEqual({ code: undefined, stdout: "" });
}, 180_000);
