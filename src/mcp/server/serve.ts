import type { Transport } from "@modelcontextprotocol/server";
import { onAbort } from "../../core/abort.ts";
import { is, shape } from "../../core/checks.ts";
import { type Legate, runtimeOf } from "../../host.ts";
import { ClientSession, type Pacing } from "./session.ts";

export interface ServeMcpOptions extends Partial<Pacing> {
  /** One client's connection, not yet started. Default: this process's standard input and output. */
  transport?: Transport;
}

export interface McpService {
  /** The connection's session, for `getChecklist` and `listRuns`. */
  sessionId: string;
  /** Resolves once either side has closed the connection and its workers have ended. */
  closed: Promise<void>;
  close(): Promise<void>;
}

const checkOptions = shape({ transport: is.object, maxWaitMs: is.duration, turnGapMs: is.amount });

/** Offers one MCP client the host's delegation tools, checklist and agents, and none of its other tools. */
export async function serveMcp(host: Legate, options: ServeMcpOptions = {}): Promise<McpService> {
  checkOptions(options, "serveMcp options");
  const { transport, maxWaitMs = 45_000, turnGapMs = 60_000 } = options;
  const { speak } = await import("./protocol.ts");
  const runtime = runtimeOf(host);
  const { node } = runtime;
  node.assertOpen();
  host.registerDelegationTools();
  host.registerTaskTools();

  const session = new ClientSession(runtime, { maxWaitMs, turnGapMs });
  let onClose!: () => void;
  const hungUp = new Promise<void>((resolve) => {
    onClose = resolve;
  });
  const connection = speak(session, { transport, progressMs: Math.min(5_000, maxWaitMs / 4), onClose });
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
