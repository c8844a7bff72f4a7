import { LegateError } from "../core/errors.ts";

export interface Peers {
  pg: typeof import("pg").default;
  bullmq: typeof import("bullmq");
}

/** The optional peers, which a user of the embedded store never installs. */
export async function loadPeers(): Promise<Peers> {
  try {
    const [{ default: pg }, bullmq] = await Promise.all([import("pg"), import("bullmq")]);
    return { pg, bullmq };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    // They are CommonJS, which esbuild cannot put into an ES module.
    const mend = message.startsWith("Dynamic require")
      ? "Leave them out of the bundle: --external:bullmq --external:pg"
      : code?.endsWith("MODULE_NOT_FOUND") && "Install them: npm install --save-exact bullmq@6.9.0 pg";
    if (!mend) throw error;
    throw new LegateError("store-error", `A PostgreSQL store needs the packages bullmq and pg. ${mend}`, {
      cause: error,
    });
  }
}
