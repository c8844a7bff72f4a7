import { invalid } from "../core/checks.ts";

export type Sdk = typeof import("@a2a-js/sdk") &
  typeof import("@a2a-js/sdk/errors") &
  Pick<typeof import("@a2a-js/sdk/client"), "ClientFactory" | "JsonRpcTransportFactory" | "RestTransportFactory"> &
  Pick<typeof import("@a2a-js/sdk/server"), "JsonRpcTransportHandler" | "ServerCallContext" | "validateVersion">;

/** The optional peer, which only those who use A2A install. */
export async function loadSdk(): Promise<Sdk> {
  try {
    // Bundlers allow a package to be missing only where its import is awaited directly.
    const core = await import("@a2a-js/sdk");
    const errors = await import("@a2a-js/sdk/errors");
    const client = await import("@a2a-js/sdk/client");
    const server = await import("@a2a-js/sdk/server");
    return { ...client, ...server, ...errors, ...core };
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.endsWith("MODULE_NOT_FOUND")) throw error;
    throw invalid("A2A needs the package @a2a-js/sdk. Install it: npm install @a2a-js/sdk@1");
  }
}
