import { Legate, type LegateOptions } from "legate";
import { type PostgresOptions, postgres } from "legate/postgres";
import { type Script, startChatServer } from "legate/testing";
import { inject, onTestFinished } from "vitest";
import { newSchemaName, querySql } from "../support/backend.ts";

export const url = inject("postgresUrl") as string;

/** Hosts in this process on one new schema, and a scripted model server. */
export async function onOneSchema(script?: Script) {
  const schema = newSchemaName();
  const server = await startChatServer(script);
  onTestFinished(async () => {
    await server.close();
    await querySql(url, `DROP SCHEMA IF EXISTS ${schema} CASCADE`);
  });
  function newHost(store: Partial<PostgresOptions> = {}, options: LegateOptions = {}) {
    const host = new Legate({
      ...server.hostOptions,
      name: "n",
      processWarnings: false,
      store: postgres({ url, schema, ...store }),
      ...options,
    });
    onTestFinished(() => host.dispose());
    return host;
  }
  const sql = (text: string) => querySql(url, text.replaceAll("$schema", schema));
  return { schema, server, newHost, sql };
}
