import { context, metrics, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { type Histogram, MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  type ReadableSpan,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import type { ScriptedRequest } from "legate/testing";
import { expect, onTestFinished, test } from "vitest";
import { latch, setUp } from "../support/fixture.ts";

class ManualReader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

function startSdk({ contextManager = true } = {}) {
  const exporter = new InMemorySpanExporter();
  const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  provider.register({ propagator: null, ...(!contextManager && { contextManager: null }) });
  const reader = new ManualReader();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => {
    trace.disable();
    metrics.disable();
    context.disable();
  });
  const spans = () => exporter.getFinishedSpans();
  return {
    spans,
    /** Each span as the names of its ancestors and itself. */
    paths() {
      const byId = new Map(spans().map((span) => [span.spanContext().spanId, span]));
      const pathOf = (span: ReadableSpan): string => {
        const parent = byId.get(span.parentSpanContext?.spanId ?? "");
        return parent ? `${pathOf(parent)} > ${span.name}` : span.name;
      };
      return new Set(spans().map(pathOf));
    },
    async points(name: string) {
      const { resourceMetrics } = await reader.collect();
      const all = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
      return all.find((metric) => metric.descriptor.name === name)?.dataPoints ?? [];
    },
  };
}

function script({ task, step }: ScriptedRequest) {
  if (task.includes("secret worker task"))
    return step === 0 ? { toolCalls: [{ name: "look", input: { at: "secret argument" } }] } : "secret finding";
  if (step === 0)
    return { toolCalls: [{ name: "delegate_task", input: { task: "secret worker task" } }, { name: "invented" }] };
  return step === 1 ? { toolCalls: [{ name: "collect_results" }] } : "secret answer";
}

async function setUpTree(options = {}) {
  const made = await setUp(script, options);
  made.host.registerDelegationTools();
  made.host.registerTool("look", {
    description: "Looks.",
    inputSchema: { type: "object" },
    execute: () => {
      trace.getTracer("application").startSpan("query").end();
      return "secret result";
    },
  });
  return made;
}

const worker = "invoke_agent supervisor > execute_tool delegate_task > invoke_agent worker";

test("a background worker's spans hang under the call that started it, and the tree under the application's span", async () => {
  const { host } = await setUpTree();
  const sdk = startSdk();
  await trace.getTracer("application").startActiveSpan("request", async (span) => {
    await host.generate("secret question");
    span.end();
  });
  const expected = [
    "invoke_agent supervisor",
    "invoke_agent supervisor > chat model",
    "invoke_agent supervisor > execute_tool delegate_task",
    "invoke_agent supervisor > execute_tool invented",
    "invoke_agent supervisor > execute_tool collect_results",
    worker,
    `${worker} > chat model`,
    `${worker} > execute_tool look`,
    `${worker} > execute_tool look > query`,
  ];
  expect(sdk.paths()).toEqual(new Set(["request", ...expected.map((path) => `request > ${path}`)]));
});

test("parents are right without a context manager", async () => {
  const sdk = startSdk({ contextManager: false });
  const { host } = await setUpTree();
  await host.generate("secret question");
  expect(sdk.paths()).toContain(`${worker} > execute_tool look`);
});

test("a worker that another host continues stays in the trace that started it", async () => {
  const sdk = startSdk();
  const { host, newHost } = await setUp(({ step }) => (step === 0 ? { toolCalls: [{ name: "tasks_list" }] } : "done"), {
    name: "shared",
  });
  const other = await newHost();
  for (const each of [host, other]) each.registerTaskTools();
  const agent = { id: "leashed", description: "", instructions: "Work." };
  const paused = await trace
    .getTracer("application")
    .startActiveSpan("request", (span) =>
      host.runIsolatedAgent(agent, "go", { leg: { budgetToolCalls: 1 } }).finally(() => span.end()),
    );
  await other.continueAgent(paused.handle as string);
  const legs = () => sdk.spans().filter((span) => span.name === "invoke_agent leashed");
  await expect
    .poll(() => legs().map((span) => span.attributes["legate.run.status"]))
    .toEqual(["in_progress", "completed"]);
  expect(new Set(sdk.spans().map((span) => span.spanContext().traceId)).size).toBe(1);
});

test("spans carry the conventional attributes and no text", async () => {
  const sdk = startSdk();
  const { host, server } = await setUpTree();
  await host.generate({ input: "secret question", sessionId: "tenant" });
  const named = (name: string) => sdk.spans().filter((span) => span.name === name);
  expect(named("invoke_agent worker")[0]?.attributes).toMatchObject({
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.provider.name": "scripted",
    "gen_ai.conversation.id": "tenant",
    "legate.run.status": "completed",
  });
  const chats = named("chat model");
  expect(chats.map((span) => span.kind)).toEqual(Array(5).fill(SpanKind.CLIENT));
  expect(chats.reduce((sum, span) => sum + Number(span.attributes["gen_ai.usage.input_tokens"]), 0)).toBe(
    server.stats.inputTokens,
  );
  expect(named("execute_tool invented")[0]).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { "error.type": "not-found" },
  });
  expect(
    JSON.stringify(sdk.spans().map(({ attributes, events, status }) => [attributes, events, status])),
  ).not.toContain("secret");
});

test("text is recorded when asked for", async () => {
  const sdk = startSdk();
  const { host } = await setUpTree({ telemetry: { recordContent: true } });
  await host.generate("secret question");
  const recorded = JSON.stringify(sdk.spans().map((span) => span.attributes));
  for (const text of ["question", "argument", "result", "finding", "answer"])
    expect(recorded).toContain(`secret ${text}`);
});

test("each failed try is a span of its own, marked with its kind of fault", async () => {
  const sdk = startSdk();
  const { host } = await setUp([
    { error: { status: 503, message: "secret" } },
    { error: { status: 400, message: "secret" } },
  ]);
  await expect(host.generate("go")).rejects.toThrow("secret");
  expect(sdk.spans().map((span) => [span.name, span.attributes["error.type"], span.status.message])).toEqual([
    ["chat model", "unavailable", undefined],
    ["chat model", "fatal", undefined],
    ["invoke_agent supervisor", "provider-error", undefined],
  ]);
});

test("metrics count tokens, refusals and waits for a slot", async () => {
  const sdk = startSdk();
  const { host, server } = await setUpTree();
  await host.generate("secret question");
  const tokens = await sdk.points("gen_ai.client.token.usage");
  expect(
    Object.fromEntries(tokens.map((point) => [point.attributes["gen_ai.token.type"], (point.value as Histogram).sum])),
  ).toEqual({
    input: server.stats.inputTokens,
    output: server.stats.outputTokens,
  });
  expect(await sdk.points("legate.refusals")).toMatchObject([{ attributes: { "error.type": "not-found" }, value: 1 }]);
  expect(await sdk.points("legate.queue.duration")).toMatchObject([
    { attributes: { "gen_ai.agent.name": "worker" }, value: { count: 1 } },
  ]);
});

test("gauges show the pool's use", async () => {
  const sdk = startSdk();
  const held = latch<string>();
  const { host } = await setUp(() => held.opened, { capacity: 2 });
  for (const task of ["a", "b", "c"]) await host.spawnDelegate({ task });
  const gauges = () =>
    Promise.all(
      ["capacity", "in_use", "queued"].map(async (name) => (await sdk.points(`legate.pool.${name}`))[0]?.value),
    );
  await expect.poll(gauges).toEqual([2, 2, 1]);
  held.open("done");
});

test("spans name the version of the conventions that they follow", async () => {
  const { host } = await setUp(["Done."]);
  const sdk = startSdk();
  await host.generate("Go");
  const versions = sdk.spans().map((span) => span.instrumentationScope.schemaUrl);
  expect(new Set(versions)).toEqual(new Set(["https://opentelemetry.io/schemas/1.41.0"]));
});

test("no span holds what afterTool removed", async () => {
  const hooks = { afterTool: ({ text }: { text: string }) => ({ text: text.replace("secret result", "[removed]") }) };
  const { host } = await setUpTree({ hooks, telemetry: { recordContent: true } });
  const sdk = startSdk();
  await host.generate("Go");
  const recorded = JSON.stringify(sdk.spans().map(({ attributes }) => attributes));
  expect(recorded).toContain('"gen_ai.tool.call.result":"[removed]"');
  expect(recorded).not.toContain("secret result");
});

test("a span holds a file's id and none of its bytes", async () => {
  const { host } = await setUp([{ toolCalls: [{ name: "shoot" }] }, "Done."], { telemetry: { recordContent: true } });
  const data = Buffer.from("the bytes of a picture").toString("base64");
  host.registerTool("shoot", {
    description: "Takes a picture.",
    inputSchema: {},
    execute: () => ({ type: "content", value: [{ type: "image-data", data, mediaType: "image/png" }] }),
    toModelOutput: ({ output }) => output,
  });
  const sdk = startSdk();
  await host.generate("Go");
  await host.executeTool("shoot");
  const recorded = sdk
    .spans()
    .flatMap(({ attributes }) => Object.values(attributes))
    .join();
  expect(recorded).toMatch(/"type":"file","modality":"image","mime_type":"image\/png","file_id":"[^"]+"/);
  expect(recorded).not.toContain(data);
});

test("a call that a fallback answers names that model", async () => {
  const { newHost, server } = await setUp(({ model }) => (model === "first" ? { error: { status: 404 } } : "Done."));
  const host = await newHost({ providers: { own: { baseURL: server.baseURL } }, model: ["own/first", "own/second"] });
  const sdk = startSdk();
  await host.generate("Go");
  const calls = sdk.spans().filter(({ kind }) => kind === SpanKind.CLIENT);
  expect(calls.map(({ name, status }) => [name, status.code])).toEqual([
    ["chat first", SpanStatusCode.ERROR],
    ["chat second", SpanStatusCode.UNSET],
  ]);
});
