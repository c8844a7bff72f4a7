import { createGoogleGenerativeAI } from "@ai-sdk/google";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  answering,
  ask,
  chunk,
  claudeMessage,
  completion,
  events,
  failure,
  geminiReply,
  historyAfter,
  type Json,
  listen,
  loopback,
  responsesModel,
  responsesReply,
  responsesText,
  send,
  streamed,
  weather,
} from "../../test/support/loopback.ts";
import { reasoningIn } from "./reasoning-text.ts";

const claude = "anthropic/claude-sonnet-5-5";
const gemini = "google/gemini-3.8-flash";

describe("an ending", () => {
  it("is missed in the stream of a server that has given one before", async () => {
    const server = await loopback((response) => send(response, events(chunk({ content: "Whole" }, "stop"), "[DONE]")));
    await listen(server.model);
    server.handler = (response) => send(response, events(chunk({ content: "The cause is" }), "[DONE]"));
    expect((await failure(listen(server.model))).fault).toBe("broken");
  });

  it.each([{}, streamed])(
    "is missed after half a sentence, until the server shows that it gives none",
    async (mode) => {
      const said = { content: "The cause is" };
      const server = await loopback((response, body) =>
        send(response, body.stream ? events(chunk(said), "[DONE]") : completion(said, null)),
      );
      expect((await failure(ask(server.model, mode))).fault).toBe("broken");
      expect((await ask(server.model, mode)).finishReason).toBe("stop");
    },
  );

  it("is missed in the whole reply of a server that has given one before", async () => {
    const server = await loopback(answering("Whole."));
    await ask(server.model);
    server.handler = (response) => send(response, completion({ content: "The cause is this." }, null));
    expect((await failure(ask(server.model))).fault).toBe("broken");
  });

  it.each([
    ["stop", "eos"],
    ["stop", "STOP"],
    ["length", "MAX_TOKENS"],
    ["content-filter", "sensitive"],
    ["unmade-call", "tool_calls"],
    ["paused", "stop", "pause_turn"],
    ["stop", "stop", "some_new_word"],
    ["broken", "stop", "MALFORMED_FUNCTION_CALL"],
    ["broken", "network_error"],
    ["broken", "unknown"],
  ])("is %s on a chat server's %s (%s)", async (expected, finish_reason, native_finish_reason?: string) => {
    const ending = { finish_reason, native_finish_reason };
    const said = { content: "The cause is" };
    const server = await loopback((response, body) =>
      send(
        response,
        body.stream
          ? events({ choices: [{ delta: said, ...ending }] }, "[DONE]")
          : { choices: [{ message: said, ...ending }] },
      ),
    );
    for (const mode of [{}, streamed]) {
      expect(
        await ask(server.model, mode).then(
          ({ finishReason }) => finishReason,
          ({ fault }) => fault,
        ),
      ).toBe(expected);
    }
  });

  it.each([
    [claude, claudeMessage([{ type: "text", text: "half" }], "something_new")],
    [gemini, geminiReply([{ text: "half" }], "OTHER")],
    [gemini, geminiReply([{ text: "half" }])],
    ["responses", responsesReply([responsesText("half")], { status: "cancelled" })],
    ["responses", responsesReply([responsesText("half")], { incomplete_details: { reason: "upstream" } })],
  ])("is broken on %s when it is not known to be good, case %#", async (name, body) => {
    const server = await loopback((response) => send(response, body));
    const model = name === "responses" ? responsesModel(server.url, "m") : server.resolver.resolve(name);
    expect((await failure(ask(model))).fault).toBe("broken");
  });
});

describe.each(["local/m", claude])("the text of %s", (name) => {
  const replyTo = async (text: string) => {
    const server = await loopback(answering(text));
    return listen(server.resolver.resolve(name), { tools: weather, stream: false });
  };
  const call = '{"name":"weather","arguments":{"city":"Oslo"}}';

  it.each([
    `<tool_call>${call}</tool_call>`,
    `<think>Hm</think>Let me look. <tool_call>\n${call}`,
    `<tool_call>${call}</tool_call>\nNow I wait for it.`,
    `${call}\n</tool_call>`,
    '<tool_call>{"name":"invented","arguments":{}}</tool_call>',
    "<tool_call>weather\n<arg_key>city</arg_key><arg_value>Oslo</arg_value></tool_call>",
    "I will check.\n<function=weather>\n<parameter=city>Oslo</parameter>\n</function>",
    '<function_calls>\n<invoke name="weather"></invoke>\n</function_calls>',
    '[TOOL_CALLS]weather[ARGS]{"city":"Oslo"}',
    `[TOOL_CALLS] [${call}]`,
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>weather<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.weather:0<|tool_call_argument_begin|>{}",
    "<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{}",
    '<|python_tag|>{"name":"weather","parameters":{}}',
    call,
    `\`\`\`json\n${call}\n\`\`\``,
    `I'll look it up:\n\`\`\`json\n${call}\n\`\`\``,
    'call:weather{city:"Oslo"}',
    '```tool_code\nprint(default_api.weather(city="Oslo"))\n```',
    '[weather(city="Oslo")]',
    "<weather><city>Oslo</city></weather>",
    `Checking now. <tool_call>${call}</tool_call> I will report back.`,
    `<tools>${call}</tools>`,
    `${call}; ${call}`,
    '<function name="weather">{"city":"Oslo"}</function>',
    "<start_function_call>call:weather{city:Oslo}<end_function_call>",
    `<|action_start|><|plugin|>${call}<|action_end|>`,
    '<tool_code>weather(city="Oslo")</tool_code>',
    'Thought: I need it.\nAction: weather\nAction Input: {"city":"Oslo"}',
    '✿FUNCTION✿: weather\n✿ARGS✿: {"city":"Oslo"}',
    "[Calling tool weather…]",
    'Let me check.\n[Tool call: weather({"city":"Oslo"})]',
    "*Using the `weather` tool*",
    '{"name":"weather"}',
    '```json\n{ "tool": "weather" }\n```',
  ])("is a call that was not made: %j", async (text) => {
    expect((await replyTo(text)).finishReason).toBe("unmade-call");
  });

  it("is an answer that names a tool, where JSON was asked for", async () => {
    const server = await loopback(answering('{"name":"weather"}'));
    const reply = await ask(server.resolver.resolve(name), { tools: weather, system: "Pick a tool, as JSON." });
    expect(reply.finishReason).toBe("stop");
  });

  it.each([
    "It is 4 degrees in Oslo.\n[Used tool weather]",
    "[Calling tool invented…]",
    '{"name":"weather","rank":1}',
    `Qwen writes <tool_call>${call}</tool_call> to call a tool.`,
    `It writes \`<tool_call>${call}</tool_call>\``,
    `The format is:\n\`\`\`xml\n<tool_call>${call}</tool_call>\n\`\`\``,
    "<tool_call> is the tag that Qwen uses, and Mistral has [TOOL_CALLS].",
    '{"name":"Ada","arguments":["none"]}',
    '{"name":"weather","description":"Looks up.","parameters":{}}',
    "Action: weather the storm, and sell in May.",
    "weather(city) gives the forecast for a city.",
    "Strip all before `</think>`, as in `<think>a</think>`.",
    "Models end their reasoning with </think> and then answer.",
    "They wrap it in <think>…</think>tags.",
    "<think> is the tag that opens it.",
    '{"text":"a</think>b"}',
    "```\n</think>\n```",
  ])("is an answer, and left alone: %j", async (text) => {
    expect(await replyTo(text)).toMatchObject({
      finishReason: "stop",
      message: { text },
      heard: { text, reasoning: "" },
    });
  });

  it.each([
    ["<think>Hm. </think>The port is 8443.", "The port is 8443."],
    ["\n<thinking>\nHm.\n</thinking>\n\n8443", "8443"],
    ["Hm. </think>8443", "8443"],
    ["Hm.\n</think>\n\n8443", "8443"],
    ["<think></think><think>Hm.</think>8443", "8443"],
    ["[THINK]Hm.[/THINK]8443", "8443"],
    ["<think>Hm.", ""],
  ])("has its thinking set apart: %j", async (written, text) => {
    const { message, heard } = await replyTo(written);
    expect([message.text, reasoningIn(message), heard]).toEqual([text, "Hm.", { text, reasoning: "Hm." }]);
  });
});

describe("thinking in a stream's text", () => {
  const serving = (pieces: string[]) => (response: Json) =>
    send(response, events(...pieces.map((content) => chunk({ content })), chunk({}, "stop")));

  it("is heard as reasoning, wherever the stream is cut", async () => {
    const server = await loopback();
    const words = fc.string({ unit: fc.constantFrom("a", "<", "/", "think", "</thin", " b") });
    await fc.assert(
      fc.asyncProperty(words, words, fc.integer({ min: 1, max: 9 }), async (reasoning, answer, size) => {
        const text = answer.trimStart();
        server.handler = serving(`<think>${reasoning}</think>\n${text}`.match(new RegExp(`.{1,${size}}`, "gs")) ?? []);
        expect(await listen(server.model)).toMatchObject({ message: { text }, heard: { text, reasoning } });
      }),
      { seed: 3 },
    );
  });

  it("is expected once a model has left out its opening tag, and no answer is lost by that", async () => {
    const server = await loopback(serving(["Hm", ".</th", "ink>", "8443"]));
    expect((await listen(server.model)).message.text).toBe("8443");
    expect((await listen(server.model)).heard).toEqual({ reasoning: "Hm.", text: "8443" });
    server.handler = serving(["84", "43"]);
    expect(await listen(server.model)).toMatchObject({ message: { text: "8443" }, heard: { text: "8443" } });
  });

  it("goes back to its model between calls, and to no other", async () => {
    const tool_calls = [{ id: "a", function: { name: "weather", arguments: "{}" } }];
    const server = await loopback((response) =>
      send(response, completion({ content: "<think>Hm</think>", tool_calls })),
    );
    const messages = historyAfter((await ask(server.model)).message);
    for (const name of ["local/m", "local/other"]) await ask(server.resolver.resolve(name), { messages });
    expect(server.requests.slice(1).map(({ body }) => body.messages[1].content)).toEqual(["<think>Hm</think>", null]);
  });
});

describe("a long number in a call's arguments", () => {
  const id = "1234567890123456789";
  const withId = (body: object) => JSON.stringify(body).replace('"ID"', id);
  const geminiCall = withId(geminiReply([{ functionCall: { name: "f", args: { id: "ID" } } }], "STOP"));

  it.each([
    ["local/m", withId(completion({ tool_calls: [{ id: "a", function: { name: "f", arguments: { id: "ID" } } }] }))],
    [claude, withId(claudeMessage([{ type: "tool_use", id: "a", name: "f", input: { id: "ID" } }], "tool_use"))],
    [gemini, geminiCall],
  ])("keeps its digits from %s and back", async (name, body) => {
    const server = await loopback((response, _, { url }) => send(response, url?.includes("sse") ? events(body) : body));
    const model = server.resolver.resolve(name);
    for (const mode of [{}, streamed]) {
      const { message } = await ask(model, mode);
      expect(message.toolCalls[0]?.arguments).toContain(id);
      await ask(model, {
        messages: historyAfter({ ...message, toolCalls: [{ id: "a", name: "f", arguments: `{"id":${id}}` }] }),
      });
      expect(JSON.stringify(server.sent)).toContain(id);
    }
  });

  it("stops the call where a user's own package has rounded it", async () => {
    const server = await loopback((response) => send(response, geminiCall));
    const object = createGoogleGenerativeAI({ baseURL: server.url, apiKey: "k" })("gemini-3.8-flash");
    const { message } = await ask(server.resolver.resolve(object));
    expect(message.toolCalls[0]?.problem).toMatch(/as a string/);
  });
});
