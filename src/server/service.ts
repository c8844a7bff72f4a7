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
}

export function serviceOf(host: Legate, options: HandlerOptions): Service {
  return { host, ports: runtimeOf(host), options, report: options.onError ?? console.error };
}
