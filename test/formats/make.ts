// Makes the kept stores of a released format, with the code of that release. For format 1:
//
//   mkdir /tmp/release && git archive 2551459 | tar -x -C /tmp/release
//   cp -r test/formats /tmp/release/test/ && cd /tmp/release && npm ci
//   node --import tsx test/formats/make.ts <this repository>/test/formats/1
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { connect } from "../../src/store/sqlite/connection.ts";
import { findServerBinaries, startCluster } from "../support/postgres-cluster.ts";

const target = process.argv[2] as string;
mkdirSync(target, { recursive: true });

function fill(name: string, store: string) {
  const script = fileURLToPath(new URL("fill.ts", import.meta.url));
  const { stdout, stderr, signal } = spawnSync(process.execPath, ["--import", "tsx", script, store], {
    encoding: "utf8",
    timeout: 120_000,
  });
  if (signal !== "SIGKILL") throw new Error(`The store was not filled: ${stderr}`);
  writeFileSync(join(target, `${name}.json`), `${JSON.stringify(JSON.parse(stdout), null, 2)}\n`);
}

const keep = (name: string, data: string | Buffer) => writeFileSync(join(target, name), gzipSync(data, { level: 9 }));

const folder = mkdtempSync(join(tmpdir(), "legate-format-"));
const path = join(folder, "legate.db");
fill("sqlite", path);
// The killed process left its last commits in the log, and one file is easier to keep.
const connection = connect(path);
connection.exec("PRAGMA wal_checkpoint(TRUNCATE)");
connection.close();
keep("sqlite.db.gz", readFileSync(path));
rmSync(folder, { recursive: true });

const cluster = await startCluster();
try {
  fill("postgres", cluster.url);
  const flags = ["--schema=legate", "--inserts", "--no-owner", "--no-privileges"];
  const dump = execFileSync(join(findServerBinaries() as string, "pg_dump"), [...flags, cluster.url], {
    encoding: "utf8",
  });
  // Without psql's own commands, any client can load the dump.
  keep("postgres.sql.gz", dump.replace(/^\\(un)?restrict .*\n/gm, ""));
} finally {
  await cluster.remove();
}
