import type { Dispatcher } from "../core/dispatcher.ts";
import { messageOf } from "../core/errors.ts";
import { requireInstalled } from "../core/installed.ts";
import type { TelemetryOptions, Tracing, TracingSource } from "../core/tracing.ts";
import { type Api, Instruments } from "./instruments.ts";
import { Spans } from "./spans.ts";

/** Where the OpenTelemetry API keeps what an application has registered. Looking there spares loading it. */
const registry: unique symbol = Symbol.for("opentelemetry.js.api.1");

interface Providers {
  trace?: unknown;
  metrics?: unknown;
}

/** Follows the application's providers, which may be registered before or after the host is made. */
export class Telemetry implements TracingSource {
  readonly #options: TelemetryOptions;
  #seen: Providers = {};
  #instruments: Instruments | undefined;
  #tracing: Tracing | undefined;

  constructor(options: TelemetryOptions = {}) {
    this.#options = options;
  }

  current(pool: Dispatcher): Tracing | undefined {
    const providers = (globalThis as { [registry]?: Providers })[registry];
    if (providers?.trace === this.#seen.trace && providers?.metrics === this.#seen.metrics) return this.#tracing;
    this.close();
    this.#seen = { trace: providers?.trace, metrics: providers?.metrics };
    if (!providers?.trace && !providers?.metrics) return undefined;
    const api = loadApi();
    if (!api) return undefined;
    this.#instruments = new Instruments(api, pool);
    this.#tracing = new Spans(api, this.#instruments, this.#options.recordContent === true);
    return this.#tracing;
  }

  close(): void {
    this.#instruments?.close();
    this.#instruments = undefined;
    this.#tracing = undefined;
  }
}

/** A run is worth more than its spans. */
function loadApi(): Api | undefined {
  try {
    return requireInstalled<Api>("@opentelemetry/api");
  } catch (error) {
    process.emitWarning(`Legate emits no spans or metrics. ${messageOf(error)}`, "LegateWarning");
    return undefined;
  }
}
