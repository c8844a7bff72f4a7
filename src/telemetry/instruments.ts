import type * as OpenTelemetry from "@opentelemetry/api";
import type { Dispatcher } from "../core/dispatcher.ts";

export type Api = typeof OpenTelemetry;

/** The version of the conventions that spans and metrics follow. Later ones rename the token metrics. */
export const conventions = { schemaUrl: "https://opentelemetry.io/schemas/1.41.0" };

/** The bucket bounds that the GenAI conventions advise. */
const secondBounds = Array.from({ length: 14 }, (_, power) => 0.01 * 2 ** power);
const tokenBounds = Array.from({ length: 14 }, (_, power) => 4 ** power);

/** The pools that one meter watches, with how many hosts use each: a shared pool must count once. */
type Watched = Map<Dispatcher, number>;

const watchedByMeter = new WeakMap<OpenTelemetry.Meter, Watched>();

export class Instruments {
  readonly tokens: OpenTelemetry.Histogram;
  readonly callSeconds: OpenTelemetry.Histogram;
  readonly queueSeconds: OpenTelemetry.Histogram;
  readonly refusals: OpenTelemetry.Counter;
  readonly #pool: Dispatcher;
  readonly #watched: Watched;

  constructor(api: Api, pool: Dispatcher) {
    const meter = api.metrics.getMeter("legate", undefined, conventions);
    const histogram = (name: string, unit: string, description: string, bounds: number[]): OpenTelemetry.Histogram =>
      meter.createHistogram(name, { unit, description, advice: { explicitBucketBoundaries: bounds } });
    this.tokens = histogram("gen_ai.client.token.usage", "{token}", "Tokens of one model call", tokenBounds);
    this.callSeconds = histogram("gen_ai.client.operation.duration", "s", "Time of one model call", secondBounds);
    this.queueSeconds = histogram("legate.queue.duration", "s", "A worker's wait for its slot", secondBounds);
    this.refusals = meter.createCounter("legate.refusals", { unit: "{refusal}", description: "Refused tool calls" });
    this.#pool = pool;
    this.#watched = watchedByMeter.get(meter) ?? watch(meter);
    this.#watched.set(pool, (this.#watched.get(pool) ?? 0) + 1);
  }

  close(): void {
    const pools = this.#watched;
    const users = (pools.get(this.#pool) ?? 1) - 1;
    if (users > 0) pools.set(this.#pool, users);
    else pools.delete(this.#pool);
  }
}

function watch(meter: OpenTelemetry.Meter): Watched {
  const watched: Watched = new Map();
  watchedByMeter.set(meter, watched);
  const gauges = [
    ["legate.pool.capacity", "capacity", "Slots"],
    ["legate.pool.in_use", "inUse", "Slots in use"],
    ["legate.pool.queued", "queued", "Workers that wait for a slot"],
  ] as const;
  for (const [name, field, description] of gauges) {
    meter.createObservableGauge(name, { description }).addCallback((result) => {
      result.observe([...watched.keys()].reduce((sum, pool) => sum + pool.stats()[field], 0));
    });
  }
  return watched;
}
