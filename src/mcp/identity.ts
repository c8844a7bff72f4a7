import { createRequire } from "node:module";

/** What Legate calls itself to the other end of a connection. */
export const identity: { name: string; version: string } = {
  name: "legate",
  version: createRequire(import.meta.url)("legate/package.json").version,
};
