import { describe, expect, it } from "vitest";
import { ask, failure, type Json, listen, resolverOf, streamed } from "../../../test/support/loopback.ts";
import { limits } from "../../core/limits.ts";

const finish = (unified: string) => ({
  type: "finish",
  finishReason: { unified },
  usage: { inputTokens: { total: 2 }, outputTokens: { total: 1 } },
});

describe.each(["v3", "v4"] as const)("a scripted model object of specification %s", (specificationVersion) => {
  const modelOf = (respond: (options: Json) => Promise<unknown>) =>
    resolverOf().resolve({
      specificationVersion,
      provider: "scripted",
      modelId: "m",
      doGenerate: respond,
      doStream: respond,
    });
  const streaming = (...parts: object[]) =>
    modelOf(async () => ({
      stream: new ReadableStream({
        start(controller) {
          for (const part of parts) controller.enqueue(part);
          controller.close();
        },
      }),
    }));

  it("is read past parts that we do not know, and tools that its provider ran", async () => {
    const call = { type: "tool-call", toolCallId: "a", toolName: "f", input: "" };
    const model = streaming(
      { type: "custom" },
      { type: "text-delta", id: "1", delta: "Hi" },
      { ...call, providerExecuted: true },
      call,
      call,
      finish("tool-calls"),
    );
    const reply = await listen(model);
    expect(reply).toMatchObject({
      heard: { text: "Hi" },
      finishReason: "stop",
      usage: { input: 2, output: 1, cachedInput: 0 },
    });
    expect(reply.message.toolCalls.map(({ id }) => id === "a")).toEqual([true, false]);
  });

  it.each([[[finish("interrupted")]], [[finish("error")]], [[]], [[{ type: "error", error: new Error("Gone") }]]])(
    "is broken on %j",
    async (parts) => {
      expect((await failure(listen(streaming(...parts)))).fault).toBe("broken");
    },
  );

  it("is not tried again when it has a bug", async () => {
    const model = modelOf(() => {
      throw new TypeError("x is not a function");
    });
    expect(await failure(ask(model))).toMatchObject({
      fault: "fatal",
      message: "scripted/m failed: x is not a function",
    });
  });

  it("is refused when its reply is too large", async () => {
    const model = modelOf(async () => ({
      ...finish("stop"),
      content: [{ type: "text", text: "x".repeat(limits.responseBytes + 1) }],
    }));
    expect((await failure(ask(model))).message).toContain("64 MiB");
  });

  it.each([{}, streamed])("can be aborted, and can stall, though it ignores its signal (%o)", async (mode) => {
    const signals: AbortSignal[] = [];
    const model = modelOf(({ abortSignal }) => new Promise(() => signals.push(abortSignal)));
    expect((await failure(ask(model, { ...mode, stallTimeoutMs: 20 }))).fault).toBe("stalled");
    const controller = new AbortController();
    const call = ask(model, { ...mode, signal: controller.signal });
    controller.abort("enough");
    await expect(call).rejects.toBe("enough");
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  it("has its stream cancelled, and is heard no more, after an abort", async () => {
    let cancelled = false;
    const stream = new ReadableStream({
      pull: (controller) => controller.enqueue({ type: "text-delta", id: "1", delta: "a" }),
      cancel() {
        cancelled = true;
      },
    });
    const controller = new AbortController();
    let heard = 0;
    const onDelta = () => ++heard === 3 && controller.abort("enough");
    await expect(
      ask(
        modelOf(async () => ({ stream })),
        { signal: controller.signal, onDelta, stream: true },
      ),
    ).rejects.toBe("enough");
    expect([cancelled, heard]).toEqual([true, 3]);
  });
});
