import { modelMessageSchema, type ModelMessage as SdkMessage } from "ai";
import { describe, expect, it } from "vitest";
import { pdfOf, png } from "../../test/support/sample-files.ts";
import { limits } from "../core/limits.ts";
import { messagesFrom } from "./from-messages.ts";
import { partsFrom, partsFromOutput } from "./parts.ts";
import { toModelMessages, toModelMessagesWithoutFiles } from "./to-messages.ts";

const base64 = png.toString("base64");
const invalid = (message: RegExp) =>
  expect.objectContaining({ code: "invalid-input", message: expect.stringMatching(message) });
const read = (data: object | string, mediaType?: string, owner = "a") =>
  partsFrom([{ type: "file", data, mediaType }], owner).parts[0];

describe("a file", () => {
  it("is the same however its bytes are given, and another for another owner", () => {
    const url = `data:image/png;base64,${base64}`;
    const forms = [png, new Uint8Array(png).buffer, base64, url, new URL(url), { type: "data", data: png }];
    const { parts, files } = partsFrom(
      forms.map((image) => ({ type: "image", image })),
      "a",
    );
    expect(files).toEqual([{ part: parts[0], base64 }]);
    expect(parts).toEqual(
      Array(6).fill({
        type: "file",
        id: files[0]?.part.id,
        mediaType: "image/png",
        bytes: png.length,
        width: 1,
        height: 1,
      }),
    );
    expect(read(png, undefined, "b")).not.toMatchObject({ id: files[0]?.part.id });
  });

  it.each([
    [png, "image/jpeg", { mediaType: "image/png" }],
    [pdfOf(3), undefined, { mediaType: "application/pdf", pages: 3 }],
    [pdfOf(40, true), "application/pdf", { pages: 40 }],
    [Buffer.from("%PDF-1.7 /Type/ObjStm stream\nencrypted"), undefined, { pages: undefined }],
    [Buffer.from("a,b"), "Text/CSV; charset=utf-8", { mediaType: "text/csv" }],
    [Buffer.from("On %PDF- files"), undefined, { mediaType: "text/plain" }],
    [Buffer.from([0, 1, 2]), "image/*", { mediaType: "application/octet-stream" }],
    [png.subarray(0, 12), "image/png", { mediaType: "image/png" }],
  ])("is measured by its bytes, case %#", (data, mediaType, expected) => {
    expect(read(data, mediaType)).toMatchObject(expected);
  });

  it.each([
    ["https://example.com/a.png", /fetches none/],
    [new URL("file:///a.png"), /fetches none/],
    [{ type: "url", url: new URL("https://example.com") }, /fetches none/],
    ["./photo.png", /not base64/],
    ["", /empty/],
    ["data:text/csv;charset=iso-8859-1,Caf%E9", /not in UTF-8/],
    [{ openai: "file-1" }, /must be its bytes/],
    [Buffer.alloc(limits.fileBytes + 1), /32 MiB/],
    ["A".repeat(limits.fileBytes * 2), /32 MiB/],
  ])("is refused with the cause, case %#", (data, message) => {
    expect(() => read(data)).toThrow(invalid(message));
  });

  it("is refused when those of its message come to over 256 MiB", () => {
    const part = { type: "file", data: Buffer.alloc(limits.fileBytes), mediaType: "audio/wav" } as const;
    expect(() => partsFrom(Array(9).fill(part), "a")).toThrow(invalid(/256 MiB/));
  });

  it("is named and not fetched when a tool gives only its address", () => {
    const output = [
      { type: "image-url", url: "https://example.com/a.png" },
      { type: "media", data: base64, mediaType: "image/png" },
    ];
    expect(partsFromOutput(output, "a").parts).toMatchObject([
      { text: expect.stringContaining("example.com") },
      { width: 1 },
    ]);
  });
});

describe("the AI SDK's messages", () => {
  const call = (toolCallId: string) => ({ type: "tool-call", toolCallId, toolName: "look", input: { at: 1 } }) as const;
  const result = { type: "tool-result", toolCallId: "1", toolName: "look" } as const;
  const history: SdkMessage[] = [
    {
      role: "user",
      content: [
        { type: "text", text: "See" },
        { type: "file", data: base64, mediaType: "image/png", filename: "a.png" },
      ],
    },
    { role: "assistant", content: [{ type: "text", text: "Looking" }, call("1"), call("2")] },
    {
      role: "tool",
      content: [
        {
          ...result,
          output: { type: "content", value: [{ type: "image-data", data: base64, mediaType: "image/png" }] },
        },
        { ...result, toolCallId: "2", output: { type: "error-text", value: "Gone" } },
      ],
    },
    { role: "assistant", content: "A pixel." },
    { role: "user", content: "Thanks" },
  ];

  it("come back as they went in, with each file stored once", async () => {
    const { system, messages, files } = messagesFrom([{ role: "system", content: "Be brief." }, ...history], "a");
    expect([system, files.length]).toEqual([["Be brief."], 1]);
    const back: SdkMessage[] = await toModelMessages(messages, async () => png.toString("base64"));
    expect(back).toEqual(history);
    const light = toModelMessagesWithoutFiles(messages).map((message) => modelMessageSchema.parse(message));
    expect(JSON.stringify(light)).toContain(`[File ${files[0]?.part.id}: a.png]`);
  });

  it("lose their reasoning, and the work of a provider's own tools", () => {
    const content = [
      { type: "reasoning", text: "Hm" },
      { ...call("1"), providerExecuted: true },
      result,
      { type: "text", text: "Hi" },
    ];
    expect(messagesFrom([{ role: "assistant", content }], "a").messages).toEqual([
      { role: "assistant", text: "Hi", toolCalls: [] },
    ]);
  });

  it.each<[unknown[], RegExp]>([
    [history.slice(0, 2), /"1" of look has no result/],
    [[history[1], history[4]], /no result before messages\[1\]/],
    [[history[2]], /no call before it/],
    [[{ role: "assistant", content: [call("1"), call("1")] }], /no id of its own/],
    [[{ role: "robot", content: "" }], /messages\[0\] must have the role/],
    [[{ role: "user", content: [null] }], /A part must be/],
  ])("are refused when no provider would take them, case %#", (messages, message) => {
    expect(() => messagesFrom(messages as never, "a")).toThrow(invalid(message));
  });
});
