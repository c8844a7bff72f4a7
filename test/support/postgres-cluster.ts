import { execFile, execFileSync } from "node:child_process";
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

const debian = "/usr/lib/postgresql";

/** The folder of the server's programs: Debian's newest, else the first on the PATH. */
export function findServerBinaries() {
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [
    ...versions.map((version) => join(debian, version, "bin")),
    ...(process.env.PATH ?? "").split(delimiter),
  ];
  return folders.find((folder) => existsSync(join(folder, "initdb")) && existsSync(join(folder, "pg_ctl")));
}

/** The server refuses to run as root. */
function serverUser() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

export async function freePort() {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A throwaway server on loopback. Unless it is `durable`, it does not wait for the disk. */
export async function startCluster({ durable = false } = {}) {
  const binaries = findServerBinaries();
  if (!binaries) throw new Error("PostgreSQL's initdb was not found. On Debian: apt-get install postgresql");
  const user = serverUser();
  const folder = mkdtempSync(join(tmpdir(), "legate-postgres-"));
  if (user) chownSync(folder, user.uid, user.gid);
  const run = (program: string, ...args: string[]) =>
    promisify(execFile)(join(binaries, program), ["-D", folder, ...args], { ...user, cwd: folder });
  const start = () => run("pg_ctl", "start", "--wait", "--log", join(folder, "server.log"));
  /** `immediate` is a crash, from which the next start has to recover. */
  const stop = (mode: "fast" | "immediate") => run("pg_ctl", "stop", "--wait", "--mode", mode);

  await run("initdb", "--username=legate", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync");
  const port = await freePort();
  const settings = [`port = ${port}`, "listen_addresses = '127.0.0.1'", "unix_socket_directories = ''"];
  appendFileSync(
    join(folder, "postgresql.conf"),
    [...settings, "max_connections = 300", `fsync = ${durable}`].join("\n"),
  );
  await start();
  return {
    url: `postgres://legate@127.0.0.1:${port}/postgres`,
    folder,
    start,
    stop,
    async remove() {
      await stop("immediate").catch(() => {});
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
