import { inject, onTestFinished } from "vitest";
import { newSchemaName, querySql } from "./backend.ts";

/** Gives the URL of an empty PostgreSQL database, which is dropped when the test ends. */
export async function newDatabase(settings = ""): Promise<string> {
  const server = inject("postgresUrl") as string;
  const name = newSchemaName();
  await querySql(server, `CREATE DATABASE ${name} ${settings}`);
  onTestFinished(async () => void (await querySql(server, `DROP DATABASE ${name} WITH (FORCE)`)));
  return Object.assign(new URL(server), { pathname: name }).href;
}
