import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import manifest from "../../package.json" with { type: "json" };
import { root, run } from "./run.ts";

declare module "vitest" {
  interface ProvidedContext {
    /** A folder outside the checkout, so that nothing is found there by accident. */
    scratch: string;
    tarball: string;
  }
}

export async function setup(project: TestProject) {
  const scratch = mkdtempSync(join(tmpdir(), "legate-package-"));
  await run(root, "npm", "pack", "--pack-destination", scratch);
  project.provide("scratch", scratch);
  project.provide("tarball", join(scratch, `legate-${manifest.version}.tgz`));
  return () => rmSync(scratch, { recursive: true, force: true });
}
