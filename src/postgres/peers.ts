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
    if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new LegateError(
      "store-error",
      "A PostgreSQL store needs the packages bullmq and pg. Install them: npm install --save-exact bullmq@6.9.0 pg",
      { cause: error },
    );
  }
}
