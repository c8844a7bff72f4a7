import type { Transport } from "@modelcontextprotocol/server";
import { onAbort } from "../../core/abort.ts";
import { is, shape } from "../../core/checks.ts";
import { type Legate, runtimeOf } from "../../host.ts";
import { type Pacing, pacingChecks, prepareToServe } from "./pacing.ts";
import { ClientSession } from "./session.ts";

/** What `serveMcp` takes. */
export interface ServeMcpOptions extends Partial<Pacing> {
  /** One client's connection, not yet started. Default: this process's standard input and output. */
  transport?: Transport;
  /** Asks the client's user about its workers' approvals. The host must have `approvals: "queue"`. */
  askClient?: boolean;
}

/** One client's connection to the host. */
export interface McpService {
  /** The connection's session, for `getChecklist` and `listRuns`. */
  sessionId: string;
  /** Resolves once either side has closed the connection and its workers have ended. */
  closed: Promise<void>;
  close(): Promise<void>;
}

const checkOptions = shape({ ...pacingChecks, transport: is.object, askClient: is.flag });

/**
 * Offers one MCP client the host's delegation tools, checklist and agents, and none of its other tools.
 *
 * @example
 * const { closed } = await serveMcp(host);
 * await closed;
 */
export async function serveMcp(host: Legate, options: ServeMcpOptions = {}): Promise<McpService> {
  checkOptions(options, "serveMcp options");
  const { transport, askClient } = options;
  const { serveConnection } = await import("./protocol.ts");
  const runtime = runtimeOf(host);
  const { node } = runtime;
  const session = new ClientSession(runtime, prepareToServe(host, options));
  let onClose!: () => void;
  const hungUp = new Promise<void>((resolve) => {
    onClose = resolve;
  });
  const connection = serveConnection(session, { transport, approvalsOf: askClient ? host : undefined, onClose });
  const hangUp = (): Promise<void> => connection.close().finally(onClose);
  const unwatch = onAbort(node.lifetime.signal, () => node.tasks.own(hangUp()));
  const closed = hungUp.then(async () => {
    unwatch();
    const closing = session.close();
    node.tasks.own(closing);
    await Promise.allSettled([closing]);
  });
  return { sessionId: session.id, closed, close: () => hangUp().then(() => closed) };
}
