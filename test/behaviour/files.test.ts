import { type Legate, limits } from "legate";
import type { ScriptedRequest, ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, call, calling, resultsOf, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { loopback, send } from "../support/loopback.ts";
import { skippingClock } from "../support/manual-clock.ts";
import { picture } from "../support/pictures.ts";
import { storedText } from "../support/stored.ts";

const image = picture(1, 3000);
const pdf = {
  type: "file",
  data: Buffer.from(`%PDF-1.4\n${"page ".repeat(99)}`),
  mediaType: "application/pdf",
  filename: "bill.pdf",
} as const;
const input = [{ type: "text", text: "What is wrong here?" } as const, image, pdf];
const both = [
  { mediaType: "image/png", data: image.image },
  { mediaType: "application/pdf", name: "bill.pdf", data: pdf.data },
];
const scan = tool(undefined, {
  toModelOutput: () => ({
    type: "content",
    value: [
      { type: "text", text: "Scanned." },
      { type: "image-data", data: image.image.toString("base64"), mediaType: "image/png" },
      { type: "file-data", data: pdf.data.toString("base64"), mediaType: pdf.mediaType, filename: pdf.filename },
    ],
  }),
});

function equip(host: Legate) {
  host.registerTools({ scan, deploy: tool(undefined, { needsApproval: true }) });
  host.registerAgentTool(agent("reader"));
  host.registerDelegationTools();
}

const idsIn = ({ files }: ScriptedRequest) => files.map(({ id }) => id);

describe("a text file", () => {
  const table = "name;price\r\nCafé Müller;3\r\n";
  const utf16 = Buffer.from(`\uFEFF${table}`, "utf16le");
  const upload = (data: Buffer | string, mediaType?: string) =>
    [{ type: "file", data, mediaType, filename: "menu.csv" }] as const;
  const types = ["text/csv", "application/vnd.ms-excel", "application/octet-stream", undefined];

  it.each(types)("that is called %s reaches the model as its text, in UTF-8 or UTF-16", async (mediaType) => {
    const { host } = await setUp(({ task }) => JSON.stringify(task.slice(task.indexOf("\n") + 1)));
    const saved = [Buffer.from(table), Buffer.from(`\uFEFF${table}`), utf16, Buffer.from(utf16).swap16()];
    for (const data of [...saved, `data:,${encodeURIComponent(table)}`])
      expect(JSON.parse((await host.generate({ input: upload(data, mediaType) })).content)).toBe(table);
  });

  it("is refused by name in any other encoding, and no model is called", async () => {
    const { host, server } = await setUp([]);
    const inputs = [
      ...types.map((mediaType) => upload(Buffer.from(table, "latin1"), mediaType)),
      upload(Buffer.from("name;price", "utf16le"), "text/csv"),
      upload(utf16.subarray(0, -1), "text/csv"),
    ];
    for (const input of inputs)
      await expect(host.generate({ input })).rejects.toThrow('The file "menu.csv" is not in UTF-8. Save it as UTF-8.');
    expect(server.stats.requests).toBe(0);
  });

  it("is not taken for one where it is a real workbook", async () => {
    const { host } = await setUp(({ task }) => task);
    const workbook = upload(Buffer.from("d0cf11e0a1b11ae10000", "hex"), "application/vnd.ms-excel");
    expect((await host.generate({ input: workbook })).content).toContain("application/vnd.ms-excel. It is not shown");
  });
});

describe("an image and a PDF", () => {
  it.each([
    ["openrouter/m", ['"image_url":{"url":"data:image/png;base64,', '"file_data":"data:application/pdf;base64,']],
    ["openai/gpt-5.6", ['"type":"input_image"', '"type":"input_file"']],
    ["anthropic/claude-sonnet-5", ['"media_type":"image/png"', '"type":"document"']],
    ["google/gemini-3-pro", ['"mimeType":"image/png"', '"mimeType":"application/pdf"']],
  ])("in a turn's input reach %s in its own form", async (model, forms) => {
    const provider = await loopback((response) => send(response, { error: { message: "Seen enough." } }, 401));
    const baseURL = provider.url;
    const { host } = await setUp([], { model, providers: { openai: { baseURL, api: "responses" } } });
    await expect(host.generate({ input })).rejects.toThrow();
    for (const part of [...forms, ...both.map(({ data }) => data.toString("base64"))])
      expect(JSON.stringify(provider.sent)).toContain(part);
  });

  it.each([
    ["an agent", "its input", (files: unknown) => [call("reader", { task: "Read", files })]],
    ["an agent", "a tool", (files: unknown) => [call("reader", { task: "Read", files })]],
    [
      "a background worker",
      "a tool",
      (files: unknown) => [call("delegate_task", { task: "Read", files }), call("collect_results")],
    ],
    [
      "each item's worker",
      "its input",
      (files: unknown) => [call("delegate_each", { task: "Read", items: ["a"], files })],
    ],
  ])("reach %s by id, from a turn that had them from %s, and are in no journal", async (_, source, pass) => {
    const { host, server } = await setUp(
      (request) => {
        if (request.system !== "" || request.toolResults.some(({ toolName }) => toolName !== "scan")) return "Done.";
        return request.files.length > 0 ? calling(...pass(idsIn(request))) : calling(call("scan"));
      },
      { equip },
    );
    await host.generate({ input: source === "a tool" ? "Scan it" : input });

    expect(server.requests.find(({ system }) => system !== "")?.files).toMatchObject(both);
    expect(JSON.stringify(server.requests.findLast(({ system }) => system === "")?.body.tools)).toContain('"files"');
    expect(await storedText(host)).not.toContain(image.image.toString("base64").slice(0, 200));
  });

  it("survive the loss of their node, for a turn and for its worker, and go on into the next turn", async () => {
    const script: ScriptFunction = (request) => {
      if (request.step > 0) return "Done.";
      return calling(request.system ? call("deploy") : call("reader", { task: "Read", files: idsIn(request) }));
    };
    const { host, newHost, server } = await setUp(script, { equip, name: "service", approvals: "queue" });
    const turn = host.generate({ input });
    await openRequests(host);
    const next = await newHost();
    await host.dispose();
    await approveAll(next);
    const { runId } = await next.resume((await turn).runId);
    await next.generate({ input: "And now?", continueFrom: runId });
    expect(server.requests.map(({ files }) => files)).toMatchObject(Array(5).fill(both));
  });

  it("are taken from the application's own messages too", async () => {
    const { host, server } = await setUp(["Done."]);
    await host.generate({
      input: "And now?",
      messages: [
        { role: "user", content: input },
        { role: "assistant", content: "A bill." },
      ],
    });
    expect(server.requests[0]?.files).toMatchObject(both);
  });
});

describe("a file's id", () => {
  it.each([
    ["another session", { sessionId: "a" }, { sessionId: "b" }],
    ["another account in the default session", { account: "a" }, { account: "b" }],
  ])("opens nothing in %s", async (_, owner, stranger) => {
    let id: string | undefined;
    const { host } = await setUp(
      (request) => {
        id ??= request.files[0]?.id;
        const reaching = [call("reader", { task: "Read", files: [id] }), call("retrieve_context", { artifactId: id })];
        return request.task === "Reach" && request.step === 0 ? calling(...reaching) : "Done.";
      },
      { equip },
    );
    await host.generate({ input, ...owner });
    const { toolExecutions } = await host.generate({ input: "Reach", ...stranger });
    expect(toolExecutions).toMatchObject([{ code: "not-found" }, { code: "not-found" }]);
  });

  it("brings the file back through retrieve_context", async () => {
    const { host, server } = await setUp(
      (request) => (request.step ? "Done." : calling(call("retrieve_context", { artifactId: idsIn(request)[0] }))),
      { equip },
    );
    await host.generate({ input });
    expect(server.requests[1]?.files).toMatchObject([...both, both[0]]);
  });

  it("outlives the pruning of the first tree that had the file, while another has it", async () => {
    const clock = skippingClock();
    const { host, server } = await setUp(() => "Done.", { clock });
    await host.generate({ input, sessionId: "s" });
    clock.skip(60_000);
    const { runId } = await host.generate({ input, sessionId: "s" });
    expect(await host.operator.prune({ olderThanMs: 30_000 })).toBe(1);
    await host.generate({ input: "Again", continueFrom: runId });
    expect(server.requests[2]?.files).toMatchObject(both);
  });
});

describe("a file that cannot be taken", () => {
  it.each([
    ["is too large", { ...image, image: Buffer.alloc(limits.fileBytes + 1) }, /32 MiB|33,?554,?432/],
    ["is only a URL", { type: "image", image: new URL("https://example.com/a.png") } as const, /URL/],
  ])("is refused before any request when it %s", async (_, part, words) => {
    const { host } = await setUp([]);
    await expect(host.generate({ input: [part] })).rejects.toMatchObject({
      code: "invalid-input",
      message: expect.stringMatching(words),
    });
    expect(await host.listRuns()).toEqual([]);
  });

  it("from a tool fails only that call", async () => {
    const { host } = await setUp(supervising([[call("scan")]]));
    const value = [
      { type: "image-data", data: Buffer.alloc(limits.fileBytes + 1).toString("base64"), mediaType: "image/png" },
    ];
    host.registerTool("scan", tool(undefined, { toModelOutput: () => ({ type: "content", value }) }));
    expect(resultsOf(await host.generate("Go"))).toMatchObject([{ code: "failed" }]);
  });
});
