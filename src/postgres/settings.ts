import { invalid, is, shape } from "../core/checks.ts";

/** What `postgres()` takes. */
export interface PostgresOptions {
  /** `postgres://user:password@host:5432/database` */
  url: string;
  /** The most workers that execute at once, on all nodes together. The highest of the living nodes' holds. Default 4. */
  maxConcurrent?: number;
  /** How long a silent node keeps its runs. Default 15,000. */
  leaseMs?: number;
  /** Where the tables live. Default `legate`. */
  schema?: string;
  /** The most connections that this node opens, besides the one that it listens on. Default 8. */
  poolSize?: number;
}

export interface Settings extends Required<Omit<PostgresOptions, "maxConcurrent">> {
  maxConcurrent: number | undefined;
  /** The server's address with no credentials, for messages. */
  where: string;
  /** How often a node renews what it holds and looks for what others have left. */
  beatMs: number;
}

const leaseRange = { least: 500, most: 3_600_000 };

const check = shape({
  url: is.anything,
  maxConcurrent: is.count,
  leaseMs: is.duration,
  schema: is.key,
  poolSize: is.count,
});

/** No error here quotes the URL, which may hold a password. */
export function settingsOf(options: PostgresOptions): Settings {
  if (typeof options !== "object") throw invalid("postgres() takes an object: postgres({ url }).");
  check(options, "postgres options");
  const { url, maxConcurrent, leaseMs = 15_000, schema = "legate", poolSize = 8 } = options;
  const address = typeof url === "string" && /^postgres(?:ql)?:\/\/(?:[^?]*@)?([^?#]*)/.exec(url.trim());
  if (!address) throw invalid("postgres options.url must be a URL such as postgres://user:password@host/database.");
  // With no host, as for a socket, a PostgreSQL URL is still good. An @ may follow the ? only in a parameter's value.
  if (!URL.canParse(url.replace("@/", "@localhost/")) || /#|\?[^=]*@/.test(url))
    throw invalid("postgres options.url is not a valid URL. Percent-encode any / ? or # in its password.");
  if (leaseMs < leaseRange.least || leaseMs > leaseRange.most)
    throw invalid(`postgres options.leaseMs must be from ${leaseRange.least} to ${leaseRange.most} milliseconds.`);
  if (!/^[a-z_][a-z\d_]{0,62}$/.test(schema))
    throw invalid("postgres options.schema must be 1 to 63 small letters, digits or _, and not begin with a digit.");
  const where = `postgres://${address[1]}`;
  return { url: url.trim(), maxConcurrent, leaseMs: Math.ceil(leaseMs), schema, poolSize, where, beatMs: leaseMs / 5 };
}
