import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { type Legate, LegateError } from "../index.ts";
import { inspectorApp } from "./app.ts";
import { WatchedStore } from "./watched-store.ts";

/** What `startInspector` takes. */
export interface InspectorOptions {
  /** Default 0, which picks a free one. */
  port?: number;
  /** The workspace in whose git repository runs' diffs are on record. Default: the working folder. */
  root?: string;
}

/** A running inspector. */
export interface Inspector extends AsyncDisposable {
  /** The link to open. It carries the token, so whoever has it can read and steer the whole store. */
  url: string;
  /** Stops serving. The host is left as it is. */
  close(): Promise<void>;
}

const address = "127.0.0.1";

/**
 * Serves a live page over the host's whole store, to this machine alone.
 *
 * @example
 * const inspector = await startInspector(host);
 * console.log(inspector.url);
 */
export async function startInspector(host: Legate, options: InspectorOptions = {}): Promise<Inspector> {
  const { port = 0, root = ".", ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown)
    throw new LegateError("invalid-input", `startInspector has no option "${unknown}". It takes: port, root.`);
  if (!Number.isInteger(port) || port < 0 || port > 65_535)
    throw new LegateError("invalid-input", `The port must be a whole number from 0 to 65535, but is ${port}.`);
  if (typeof root !== "string") throw new LegateError("invalid-input", "The root must be the path of a folder.");
  // A store that cannot be read fails here, and not behind a link.
  await host.operator.listRuns({ limit: 1 });

  const token = randomBytes(24).toString("base64url");
  const store = new WatchedStore(host.operator);
  const server = createServer(
    getRequestListener(inspectorApp(store, token, resolve(root)).fetch, { overrideGlobalObjects: false }),
  );
  try {
    await once(server.listen(port, address), "listening");
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const problem = code === "EADDRINUSE" ? "is in use" : `cannot be used (${message})`;
    throw new LegateError("invalid-input", `Port ${port} ${problem}. Choose another, or 0 for any free one.`, {
      cause,
    });
  }

  const close = async (): Promise<void> => {
    await new Promise((closed) => server.close(closed).closeAllConnections());
    await store.close();
  };
  const url = `http://${address}:${(server.address() as AddressInfo).port}/?token=${token}`;
  return { url, close, [Symbol.asyncDispose]: close };
}
