import type { Attributes, Span, SpanKind, Tracer } from "@opentelemetry/api";
import { isRefusal } from "../core/errors.ts";
import { ModelError, type ModelReply, type ModelRequest } from "../core/model.ts";
import type { RunSpec, SpanReference } from "../core/run.ts";
import { clip } from "../core/text.ts";
import type { RunTrace, TracedCall, Tracing } from "../core/tracing.ts";
import { finishOf, replyContent, requestContent, toolContent } from "./content.ts";
import { type Api, conventions, type Instruments } from "./instruments.ts";

/** Where the conventions know a provider by another name than ours. */
const providerNames: Record<string, string> = { google: "gcp.gemini", mistral: "mistral_ai", xai: "x_ai" };
const longestToolContent = 30_000;

/**
 * Spans by the GenAI conventions, whose constants are not stable, hence our own strings. Parents are passed by
 * reference, so that a tree holds together across queues and nodes, with or without a context manager.
 */
export class Spans implements Tracing {
  readonly #api: Api;
  readonly #tracer: Tracer;
  readonly #instruments: Instruments;
  readonly #recordContent: boolean;

  constructor(api: Api, instruments: Instruments, recordContent: boolean) {
    this.#api = api;
    this.#tracer = api.trace.getTracerProvider().getTracer("legate", undefined, conventions);
    this.#instruments = instruments;
    this.#recordContent = recordContent;
  }

  active(): SpanReference | undefined {
    const span = this.#api.trace.getActiveSpan();
    return span && referenceTo(span);
  }

  run(runId: string, spec: RunSpec): RunTrace {
    const agent = { "gen_ai.agent.name": spec.agentId };
    const span = this.#start("invoke_agent", spec.agentId, spec.trace, {
      ...modelAttributes(spec.model),
      ...agent,
      "gen_ai.agent.id": spec.agentId,
      "gen_ai.conversation.id": spec.rootSession,
      "legate.run.id": runId,
      "legate.run.depth": spec.depth,
    });
    const reference = referenceTo(span);
    const queuedAt = performance.now();
    return {
      span: reference,
      started: () => {
        if (spec.needsSlot) this.#instruments.queueSeconds.record(secondsSince(queuedAt), agent);
      },
      chat: (request, call, model = spec.model) => this.#chat(reference, modelAttributes(model), request, call),
      end: (outcome) => {
        span.setAttributes({
          "legate.run.status": outcome?.status ?? "interrupted",
          "legate.run.stop_reason": outcome?.stopReason,
          "legate.run.tokens": outcome?.usage.total,
          "legate.run.cost_usd": outcome?.usage.costUsd,
        });
        this.#end(span, outcome?.error ? outcome.stopReason : undefined);
      },
    };
  }

  async tool(
    { name, id, input, parent }: TracedCall,
    work: (span: SpanReference) => Promise<unknown>,
  ): Promise<unknown> {
    const span = this.#start("execute_tool", name, parent, {
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.id": id,
      "gen_ai.tool.type": "function",
    });
    const record = (key: string, value: unknown): unknown =>
      this.#recordContent && span.setAttribute(key, clip(toolContent(value), longestToolContent));
    let errorType: string | undefined = "interrupted";
    try {
      record("gen_ai.tool.call.arguments", input);
      const value = await this.#under(span, () => work(referenceTo(span)));
      record("gen_ai.tool.call.result", value);
      errorType = isRefusal(value) ? (value.code ?? "failed") : undefined;
      // A name that a model made up would give the metric no end of series.
      const known = errorType === "not-found" ? {} : { "gen_ai.tool.name": name };
      if (errorType) this.#instruments.refusals.add(1, { "error.type": errorType, ...known });
      return value;
    } finally {
      this.#end(span, errorType);
    }
  }

  async #chat(
    parent: SpanReference,
    model: Attributes,
    request: ModelRequest,
    call: () => Promise<ModelReply>,
  ): Promise<ModelReply> {
    const attributes = {
      ...model,
      "gen_ai.request.max_tokens": request.maxOutputTokens,
      "gen_ai.request.temperature": request.temperature,
    };
    const span = this.#start(
      "chat",
      String(model["gen_ai.request.model"]),
      parent,
      attributes,
      this.#api.SpanKind.CLIENT,
    );
    const withContent = this.#recordContent && span.isRecording();
    const series = { ...model, "gen_ai.operation.name": "chat" };
    const startedAt = performance.now();
    let errorType: string | undefined;
    try {
      if (withContent) span.setAttributes(requestContent(request));
      const reply = await this.#under(span, call);
      const { usage } = reply;
      span.setAttributes({
        "gen_ai.response.finish_reasons": [finishOf(reply)],
        "gen_ai.usage.input_tokens": usage?.input,
        "gen_ai.usage.output_tokens": usage?.output,
        "gen_ai.usage.cache_read.input_tokens": usage?.cachedInput,
        ...(withContent && replyContent(reply)),
      });
      for (const type of usage ? (["input", "output"] as const) : []) {
        this.#instruments.tokens.record(usage?.[type] ?? 0, { ...series, "gen_ai.token.type": type });
      }
      return reply;
    } catch (error) {
      errorType = request.signal.aborted ? "aborted" : error instanceof ModelError ? error.fault : "_OTHER";
      throw error;
    } finally {
      this.#instruments.callSeconds.record(secondsSince(startedAt), {
        ...series,
        ...(errorType && { "error.type": errorType }),
      });
      this.#end(span, errorType);
    }
  }

  #start(
    operation: string,
    subject: string,
    parent: SpanReference | undefined,
    attributes: Attributes,
    kind?: SpanKind,
  ): Span {
    const { trace, context, createTraceState } = this.#api;
    const traceState = parent?.traceState ? createTraceState(parent.traceState) : undefined;
    const within = parent
      ? trace.setSpanContext(context.active(), { ...parent, traceState })
      : trace.deleteSpan(context.active());
    return this.#tracer.startSpan(
      `${operation} ${clip(subject, 100)}`,
      { kind, attributes: { "gen_ai.operation.name": operation, ...attributes } },
      within,
    );
  }

  #under<Result>(span: Span, work: () => Result): Result {
    const { trace, context } = this.#api;
    return context.with(trace.setSpan(context.active(), span), work);
  }

  /** An error's words may quote a prompt, so only its type is recorded. */
  #end(span: Span, errorType: string | undefined): void {
    if (errorType) span.setAttribute("error.type", errorType).setStatus({ code: this.#api.SpanStatusCode.ERROR });
    span.end();
  }
}

function modelAttributes(name: string): Attributes {
  const slash = name.indexOf("/");
  const provider = name.slice(0, slash);
  return { "gen_ai.provider.name": providerNames[provider] ?? provider, "gen_ai.request.model": name.slice(slash + 1) };
}

function referenceTo(span: Span): SpanReference {
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  return { traceId, spanId, traceFlags, traceState: traceState?.serialize() };
}

function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}
