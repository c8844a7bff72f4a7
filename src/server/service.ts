import { keepNewest } from "../core/keep-newest.ts";
import { type Legate, runtimeOf } from "../host.ts";
import type { StartPorts } from "../runs/start/launch.ts";
import type { ToolPorts } from "../runs/tools/ports.ts";
import type { HandlerOptions } from "./options.ts";

export type Ports = StartPorts & ToolPorts;

/** What every route works with. */
export interface Service {
  host: Legate;
  ports: Ports;
  options: HandlerOptions;
  /** Tells the application of an error that its client is not told about. */
  report(error: unknown): void;
  /** The latest turns whose failure was reported, so that reloading a page does not report it again. */
  reported: Set<string>;
}

const mostRemembered = 10_000;

export function reportFailedTurn({ report, reported }: Service, runId: string, error: unknown): void {
  keepNewest(reported.add(runId), mostRemembered);
  report(error);
}

export function serviceOf(host: Legate, options: HandlerOptions): Service {
  return { host, ports: runtimeOf(host), options, report: options.onError ?? console.error, reported: new Set() };
}
