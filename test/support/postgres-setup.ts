import type { TestProject } from "vitest/node";
import { startCluster } from "./postgres-cluster.ts";

declare module "vitest" {
  interface ProvidedContext {
    postgresUrl?: string;
  }
}

/** One server for the whole project, in which each test makes a schema of its own. */
export async function setup(project: TestProject) {
  const given = process.env.LEGATE_TEST_POSTGRES_URL;
  const cluster = given ? undefined : await startCluster();
  project.provide("postgresUrl", given || cluster?.url);
  return () => cluster?.remove();
}
