import { describe, expect, it, vi } from "vitest";
import {
  answering,
  ask,
  failure,
  type Json,
  loopback,
  recordingObject,
  responsesModel,
  send,
  user,
} from "../../test/support/loopback.ts";
import { pdfOf, png } from "../../test/support/sample-files.ts";
import { type FilePart, type Message, type Part, textParts } from "../core/messages.ts";
import { traitsOf } from "./traits.ts";

const stored: Record<string, Buffer> = {
  i: png,
  j: png,
  p: pdfOf(1),
  c: Buffer.from("a,b"),
  z: Buffer.from("PK"),
};
const fileOf = (id: string, mediaType: string, name?: string): FilePart => ({
  type: "file",
  id,
  mediaType,
  name,
  bytes: 9,
});
const image = fileOf("i", "image/png");
const pdf = fileOf("p", "application/pdf", "a.pdf");
const [imageData, pdfData] = [png.toString("base64"), pdfOf(1).toString("base64")];
const [imageUrl, pdfUrl] = [`data:image/png;base64,${imageData}`, `data:application/pdf;base64,${pdfData}`];
const readFile = async (id: string) => (stored[id] as Buffer).toString("base64");

const showing = (...files: FilePart[]) => ({
  readFile,
  messages: [{ role: "user", content: [...textParts("See"), ...files] }] as Message[],
});
const result = (callId: string, content: Part[]): Message => ({
  role: "tool",
  callId,
  toolName: "f",
  content,
  isError: false,
});
/** Both files from the user, and again from the first of two tools. */
const everywhere = {
  readFile,
  messages: [
    ...showing(image, pdf).messages,
    { role: "assistant", text: "", toolCalls: ["a", "b"].map((id) => ({ id, name: "f", arguments: "{}" })) },
    result("a", [image, pdf]),
    result("b", textParts("done")),
  ] as Message[],
};
const labelled = (imagePart: object, pdfPart: object) => [
  { text: "[File i]" },
  imagePart,
  { text: "[File p: a.pdf]" },
  pdfPart,
];

describe("an image and a PDF, from the user and from a tool", () => {
  it("reach chat completions, where a tool's files follow the last result", async () => {
    const server = await loopback();
    await ask(server.model, everywhere);
    const files = labelled(
      { type: "image_url", image_url: { url: imageUrl } },
      { type: "file", file: { filename: "a.pdf", file_data: pdfUrl } },
    );
    expect(server.sent.messages).toMatchObject([
      { content: [{ text: "See" }, ...files] },
      { role: "assistant" },
      { role: "tool", content: "[File i]\n[File p: a.pdf]" },
      { role: "tool", content: "done" },
      { role: "user", content: files },
    ]);
  });

  it("reach Responses", async () => {
    const server = await loopback(answering("ok"));
    await ask(responsesModel(server.url, "gpt-6.1-sol"), everywhere);
    const files = labelled(
      { type: "input_image", image_url: imageUrl },
      { type: "input_file", filename: "a.pdf", file_data: pdfUrl },
    );
    expect(server.sent.input).toMatchObject([
      { content: [{ text: "See" }, ...files] },
      {},
      {},
      { output: files },
      { output: "done" },
    ]);
  });

  it("reach Anthropic", async () => {
    const server = await loopback(answering("ok"));
    await ask(server.resolver.resolve("anthropic/claude-sonnet-5-5"), everywhere);
    const files = labelled(
      { type: "image", source: { type: "base64", media_type: "image/png", data: imageData } },
      { type: "document", source: { type: "base64", media_type: "application/pdf", data: pdfData } },
    );
    expect(server.sent.messages).toMatchObject([
      { content: [{ text: "See" }, ...files] },
      {},
      { content: [{ content: files }, { content: "done" }] },
    ]);
  });

  it("reach Gemini, inside a result only where the model takes that", async () => {
    const server = await loopback(answering("ok"));
    const data = [
      { inlineData: { mimeType: "image/png", data: imageData } },
      { inlineData: { mimeType: "application/pdf", data: pdfData } },
    ] as const;
    await ask(server.resolver.resolve("google/gemini-3.8-flash"), everywhere);
    expect(server.sent.contents).toMatchObject([
      { parts: [{ text: "See" }, ...labelled(...data)] },
      {},
      { parts: [{ functionResponse: { parts: data } }, {}] },
    ]);
    await ask(server.resolver.resolve("google/gemini-2.5-flash"), everywhere);
    expect(server.sent.contents.slice(2)).toMatchObject([{ parts: [{}, {}] }, { parts: labelled(...data) }]);
  });

  it("reach an object of specification v4", async () => {
    const { model, calls } = recordingObject("anthropic.messages", "m", "v4");
    await ask(model, everywhere);
    const files = labelled(
      { type: "file", data: { type: "data", data: imageData } },
      { type: "file", data: { type: "data", data: pdfData } },
    );
    expect(calls[0].prompt).toMatchObject([
      { content: [{}, ...files] },
      {},
      { content: [{ output: { value: files } }, {}] },
    ]);
  });
});

it("sends a text file as words, and tells the model of a file that no wire has a form for", async () => {
  const server = await loopback();
  await ask(server.model, showing(fileOf("c", "text/csv"), fileOf("z", "application/zip", "a\n.zip")));
  expect(server.sent.messages[0].content).toMatch(
    /^See\n\[File c\]\na,b\n\[File z: a.*, application\/zip\. It is not shown/,
  );
});

describe("a file that is refused", () => {
  const refusing = (message: string, status: number, blames: (body: string) => boolean) =>
    loopback((response, body, request) =>
      blames(JSON.stringify(body))
        ? send(response, { error: { message } }, status)
        : answering("ok")(response, body, request),
    );
  const typesSent = (body: Json) => JSON.stringify(body).match(/(?<=data:)\w+/g);

  it.each([
    [500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"],
    [404, "No endpoints found that support image input"],
    [400, "unknown variant `image_url`, expected `text`"],
    [400, "m is not a multimodal model"],
    [400, "messages[0].content must be a string"],
  ])("teaches that the model takes no image: %i %s", async (status, message) => {
    const server = await refusing(message, status, (body) => body.includes("data:image"));
    expect((await failure(ask(server.model, showing(image)))).fault).toBe("adapted");
    await ask(server.model, showing(fileOf("j", "image/png")));
    expect(server.sent.messages[0].content).toContain("you cannot take this type of file");
  });

  it("leaves images to a model that takes no PDF", async () => {
    const server = await refusing("unsupported content[].type", 400, (body) => body.includes("data:application"));
    expect((await failure(ask(server.model, showing(image, pdf)))).fault).toBe("adapted");
    await ask(server.model, showing(image, pdf));
    expect(typesSent(server.sent)).toEqual(["image"]);
  });

  it.each(["You uploaded an unsupported image.", "Could not process image"])(
    "costs no other its images: %s",
    async (message) => {
      const server = await refusing(message, 400, (body) => body.includes("[File j]"));
      const { messages } = showing(image);
      messages.push({ role: "assistant", text: "Seen", toolCalls: [] }, ...showing(fileOf("j", "image/png")).messages);
      expect((await failure(ask(server.model, { messages, readFile }))).fault).toBe("adapted");
      await ask(server.model, { messages, readFile });
      expect([typesSent(server.sent), server.sent.messages[2].content]).toEqual([
        ["image"],
        expect.stringContaining("refused it"),
      ]);
    },
  );

  it("is not blamed for another fault", async () => {
    const server = await refusing("Invalid schema for function 'read_file'", 400, () => true);
    expect(
      (await failure(ask(server.model, { ...everywhere, messages: [...everywhere.messages, user("Hi")] }))).fault,
    ).toBe("fatal");
  });
});

it.each([
  ["anthropic/claude-sonnet-5-5", { width: 2356, height: 1530 }, 4_678],
  ["openai/gpt-4o", { width: 1024, height: 1024 }, 765],
  ["google/gemini-3.8-flash", { width: 10, height: 10 }, 1_120],
])("reserves a little more for an image than %s counts", (name, size, counted) => {
  const reserved = traitsOf(name).fileTokens({ ...image, ...size, bytes: 5_000_000 });
  expect(reserved).toBeGreaterThanOrEqual(counted);
  expect(reserved).toBeLessThan(counted * 2);
});

it("reads a file once for the calls that send it together, and again after a read has failed", async () => {
  const server = await loopback(answering("Seen."));
  const request = showing({ ...image });
  await expect(ask(server.model, { ...request, readFile: () => Promise.reject(new Error("Lost")) })).rejects.toThrow(
    "Lost",
  );
  const read = vi.fn(readFile);
  await Promise.all([1, 2, 3].map(() => ask(server.model, { ...request, readFile: read })));
  expect(read).toHaveBeenCalledTimes(1);
  expect(JSON.stringify(server.sent)).toContain(imageUrl);
});
