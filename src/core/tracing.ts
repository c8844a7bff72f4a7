import type { Dispatcher } from "./dispatcher.ts";
import type { ModelReply, ModelRequest } from "./model.ts";
import type { Outcome, RunSpec, SpanReference } from "./run.ts";

/** What goes on spans. */
export interface TelemetryOptions {
  /** Puts prompts, replies, tool arguments and tool results on spans. Default false. */
  recordContent?: boolean;
}

/** One run's span, for as long as this process executes it. */
export interface RunTrace {
  readonly span: SpanReference;
  /** It has its first slot. */
  started(): void;
  /** `model` is the `provider/model-id` that is called, where that is a fallback for the run's own. */
  chat(request: ModelRequest, call: () => Promise<ModelReply>, model?: string): Promise<ModelReply>;
  /** With no outcome, the run was left for another process. */
  end(outcome: Outcome | undefined): void;
}

export interface TracedCall {
  name: string;
  id: string | undefined;
  input: unknown;
  parent: SpanReference | undefined;
}

/** Exists only while the application has an OpenTelemetry provider. */
export interface Tracing {
  /** The application's active span. */
  active(): SpanReference | undefined;
  run(runId: string, spec: RunSpec): RunTrace;
  /** What `work` gives is recorded, so it must be the result as it is finally stored. */
  tool(call: TracedCall, work: (span: SpanReference) => Promise<unknown>): Promise<unknown>;
}

export interface TracingSource {
  current(pool: Dispatcher): Tracing | undefined;
  close(): void;
}
