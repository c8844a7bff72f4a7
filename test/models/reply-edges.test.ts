import { expect, it } from "vitest";
import { call, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

it("takes back the deltas of thinking that had no opening tag, in a model's very first stream", async () => {
  const { host, server } = await setUp(["The user wants the port, so I read it.</think>\nIt is 8443."]);
  let heard = { text: "", reasoning: "" };
  for await (const event of host.stream("Go")) {
    if (event.type === "retry") heard = { text: "", reasoning: "" };
    if (event.type === "text-delta") heard.text += event.text;
    if (event.type === "reasoning-delta") heard.reasoning += event.text;
  }
  expect(heard).toEqual({ text: "It is 8443.", reasoning: "The user wants the port, so I read it." });
  expect(server.stats.requests).toBe(1);
});

it("shows afterTool a tool's text file, and banks a long one", async () => {
  const { host, server } = await setUp(supervising([[call("sheet")]]), {
    hooks: { afterTool: ({ text }) => ({ text: text.replaceAll("hush", "[hidden]") }) },
  });
  const data = Buffer.from(`word\nhush\n${"more\n".repeat(20_000)}`).toString("base64");
  const file = { type: "file-data", data, mediaType: "text/csv", filename: "words.csv" };
  host.registerTool("sheet", tool(undefined, { toModelOutput: () => ({ type: "content", value: [file] }) }));
  await host.generate("Go");
  expect(server.requests[1]?.lastText).toMatch(/^\[words\.csv\]\nword\n\[hidden\]\n.*retrieve_context/s);
});

it.each([
  "Request body too large for the model. Max size: 8000 tokens.",
  "max_tokens must be at least 1, got -53.",
  "the number of input tokens 9000 cannot exceed the total tokens limit 8192 for this model",
])("makes room when a server says: %s", async (message) => {
  const { host } = await setUp([{ toolCalls: [call("look")] }, { error: { status: 400, message } }, "Done."]);
  host.registerTool(
    "look",
    tool(() => "word ".repeat(5000)),
  );
  expect((await host.generate("Go")).status).toBe("completed");
});
