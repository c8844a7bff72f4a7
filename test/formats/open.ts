// Opens a store when its input ends, and prints how many runs it holds: `open.ts <path or URL>`.
import { once } from "node:events";
import { Legate } from "legate";
import { postgres } from "legate/postgres";

const where = process.argv[2] as string;
const isFleet = where.startsWith("postgres");
if (isFleet) await Promise.all([import("pg"), import("bullmq")]);
const host = new Legate({ name: "app", store: isFleet ? postgres({ url: where }) : where });
console.log("ready");
await once(process.stdin.resume(), "end");
console.log((await host.listRuns({ limit: 100 })).length);
await host.dispose();
