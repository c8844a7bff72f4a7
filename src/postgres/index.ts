import type { StoreProvider } from "../core/store.ts";
import { type PostgresOptions, settingsOf } from "./settings.ts";
import { PostgresStore } from "./store.ts";

export type { PostgresOptions };

/**
 * A store on PostgreSQL. The hosts of one name on it are a fleet: they share their state and one bound on workers.
 *
 * @example
 * const host = new Legate({ name: "reviews", store: postgres({ url, maxConcurrent: 64 }) });
 * await host.work();
 */
export function postgres(options: PostgresOptions): StoreProvider {
  const settings = settingsOf(options);
  return { connect: (client) => new PostgresStore(settings, client) };
}
