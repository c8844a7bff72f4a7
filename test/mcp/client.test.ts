import { execFile } from "node:child_process";
import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Legate } from "legate";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { setUp, temporaryFolder } from "../support/fixture.ts";
import { everything, filesystem, fixture, isRunning, node, raw } from "./servers.ts";

const stateOf = async (host: Legate, tool = "mcp__raw__do") => JSON.parse(String(await host.executeTool(tool)));
const named = (...names: string[]) => names.map((name) => ({ name }));

async function withRaw(options?: object, more?: object) {
  const { host } = await setUp();
  await host.connectMcp("raw", { ...raw(options), ...more });
  return host;
}

describe("the reference servers", () => {
  it("lets an agent that names mcp__files__* read and write files, and reach no other server", async () => {
    const root = realpathSync(temporaryFolder());
    writeFileSync(join(root, "in.txt"), "héllo");
    const { host, server } = await setUp([
      { toolCalls: [{ name: "mcp__files__read_text_file", input: { path: join(root, "in.txt") } }] },
      ({ lastText }) => ({
        toolCalls: [{ name: "mcp__files__write_file", input: { path: join(root, "out.txt"), content: lastText } }],
      }),
      "Copied.",
    ]);
    await Promise.all([host.connectMcp("files", filesystem(root)), host.connectMcp("files__2", raw())]);
    const agent = { id: "copier", description: "Copies.", instructions: "Copy.", tools: ["mcp__files__*"] };

    expect((await host.runIsolatedAgent(agent, "Copy it")).status).toBe("completed");
    expect(readFileSync(join(root, "out.txt"), "utf8")).toBe("héllo");
    expect(server.requests[0]?.tools.filter((name) => name.endsWith("__do"))).toEqual([]);
    expect(await host.executeTool("mcp__files__read_text_file", { path: join(root, "none") })).toMatchObject({
      isError: true,
      code: "failed",
      error: expect.stringContaining("ENOENT"),
    });
    writeFileSync(join(root, "dot.png"), Buffer.alloc(300));
    expect(await host.executeTool("mcp__files__read_media_file", { path: join(root, "dot.png") })).toEqual({
      type: "content",
      value: [{ type: "image-data", mediaType: "image/png", data: Buffer.alloc(300).toString("base64") }],
    });
  });

  it("turns structured and other content into text, and checks input first", async () => {
    const { host } = await setUp();
    const { skipped } = await host.connectMcp("all", { ...everything, excludeTools: ["simulate-*", "gzip-*"] });
    const call = (tool: string, input?: object) => host.executeTool<string>(`mcp__all__${tool}`, input);

    expect(skipped).toEqual([]);
    expect(await call("get-sum", { a: 2, b: "3" })).toBe("The sum of 2 and 3 is 5.");
    expect(await call("get-sum", { a: 2 })).toMatchObject({ code: "invalid-input" });
    expect(JSON.parse(String(await call("get-structured-content", { location: "Chicago" })))).toHaveProperty(
      "humidity",
    );
    expect(await call("get-tiny-image")).toMatchObject({
      value: [{ type: "text" }, { type: "image-data" }, { type: "text" }],
    });
    expect(await call("get-resource-links", { count: 1 })).toMatch(/\[.*demo:\/\/.*\]/);
    expect(await call("get-resource-reference", { resourceType: "Text", resourceId: 1 })).toContain("Resource 1");
    expect(await call("simulate-research-query")).toMatchObject({ code: "not-found" });
  });

  it("gives a server no keys but those that it is given", async () => {
    vi.stubEnv("OPENAI_API_KEY", "sk-not-for-servers");
    vi.stubEnv("ODDLY_NAMED", "nor-this");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { host } = await setUp();
    await host.connectMcp("all", { ...everything, env: { GIVEN_KEY: "yours" }, tools: ["get-env"] });

    const environment = JSON.parse(String(await host.executeTool("mcp__all__get-env")));
    expect(environment).toMatchObject({ GIVEN_KEY: "yours", PATH: process.env.PATH });
    expect(JSON.stringify(environment)).not.toMatch(/sk-not-for-servers|nor-this/);
  });

  it("lets a call that reports progress outlast its timeout", async () => {
    const { host } = await setUp();
    await host.connectMcp("all", { ...everything, timeoutMs: 3000, tools: ["trigger-long*"] });
    const result = await host.executeTool("mcp__all__trigger-long-running-operation", { duration: 4, steps: 40 });
    expect(result).toContain("completed");
  });

  it("reaches a server that speaks only the newest revision", async () => {
    const { host } = await setUp();
    await host.connectMcp("new", node(fixture("modern-server.mjs")));
    expect(await host.executeTool("mcp__new__hello")).toBe("Hello.");
  });
});

it.each([-32601, -32602, -32000])("reaches a newer server that refuses initialize with %i", async (refusal) => {
  expect(
    (await stateOf(await withRaw({ refusal, pages: [[{ name: "do", inputSchema: { type: "object" } }]] }))).name,
  ).toBe("do");
});

describe("a server's list", () => {
  it("is read to its last page, and each tool gets a valid name of its own, whatever the order", async () => {
    const long = "x".repeat(80);
    const names = ["a.b", "a/b", "a_b", "c.d", "検索", "取得", `${long}1`, `${long}2`, "taken"];
    const { host, newHost } = await setUp();
    const other = await newHost();
    for (const each of [host, other])
      each.registerTool("mcp__my_server__taken", { description: "Ours.", inputSchema: {}, execute: () => "ours" });

    const pages = [named(...names.slice(0, 4)), [], named(...names.slice(3))];
    const { tools } = await host.connectMcp("my server", raw({ pages }));
    const reversed = await other.connectMcp("my server", raw({ pages: [named(...names.toReversed())] }));

    expect(tools.filter((name) => /^mcp__my_server__[\w-]+$/.test(name) && name.length <= 64)).toHaveLength(9);
    expect(tools.slice(2, 4)).toEqual(["mcp__my_server__a_b", "mcp__my_server__c_d"]);
    expect(await Promise.all(tools.map(async (tool) => (await stateOf(host, tool)).name))).toEqual(names);
    expect(reversed.tools).toEqual(tools.toReversed());
    expect(await host.executeTool("mcp__my_server__taken")).toBe("ours");
  });

  it("loses only the tools whose schemas are unusable", async () => {
    const { host, server } = await setUp();
    const warnings: string[] = [];
    host.onEvent((event) => event.type === "warning" && warnings.push(event.message));
    const tools = [
      { name: "dangling", inputSchema: { type: "object", properties: { a: { $ref: "#/nowhere" } } } },
      { name: "list", inputSchema: { type: "array" } },
      { name: "text", inputSchema: "none" },
      { name: "task", execution: { taskSupport: "required" } },
      { description: "No name." },
      { name: "sloppy", description: null, inputSchema: { properties: null }, outputSchema: { $ref: "#/nowhere" } },
    ];
    const connection = await host.connectMcp("raw", raw({ pages: [tools] }));

    expect(connection.tools).toEqual(["mcp__raw__sloppy"]);
    expect(connection.skipped.map(({ name }) => name)).toEqual(["dangling", "list", "text", "task"]);
    expect(warnings[0]).toMatch(/"dangling" of the MCP server "raw".*nowhere/);
    expect((await stateOf(host, "mcp__raw__sloppy")).name).toBe("sloppy");
    expect((await host.generate("Hello")).stopReason).toBe("completed");
    expect(server.requests[0]?.tools).toContain("mcp__raw__sloppy");
  });

  it("loses only the malformed tools of a server of the newest revision", async () => {
    const { host } = await setUp();
    const tools = [{ name: "list", inputSchema: { type: "array" } }, { name: "sloppy", description: null }, {}];
    const connection = await host.connectMcp("raw", raw({ pages: [tools], refusal: -32601 }));
    expect([connection.tools, connection.skipped.map(({ name }) => name)]).toEqual([["mcp__raw__sloppy"], ["list"]]);
    expect((await stateOf(host, "mcp__raw__sloppy")).name).toBe("sloppy");
  });

  it("is followed when it changes, by the next run and under the same rules", async () => {
    const list = named("do", "added", "secret");
    const { host, server } = await setUp([
      { toolCalls: [{ name: "mcp__raw__do", input: { list } }] },
      "Done.",
      "Again.",
    ]);
    await host.connectMcp("raw", { ...raw({ pages: [named("do", "gone")] }), excludeTools: ["secret"] });
    await host.generate("Go");
    await host.generate("Go on");
    const offered = server.requests.map(({ tools }) => tools.filter((name) => name.startsWith("mcp__raw__")).join());
    const [before, after] = ["mcp__raw__do,mcp__raw__gone", "mcp__raw__do,mcp__raw__added"];
    expect(offered).toEqual([before, before, after]);
  });

  it("is read again after a reconnection, and after a run once it is a minute old", async () => {
    const { host } = await setUp(["Done."]);
    await host.connectMcp("raw", raw());
    await host.executeTool("mcp__raw__do", { list: named("do", "added"), quietly: true });
    const added = () => host.executeTool("mcp__raw__added");
    expect(await added()).toMatchObject({ code: "not-found" });

    vi.setSystemTime(Date.now() + 60_000);
    onTestFinished(() => void vi.useRealTimers());
    await host.generate("Go");
    await expect.poll(added).toContain("pid");

    await host.executeTool("mcp__raw__do", { die: "Restarting" });
    await stateOf(host);
    await expect.poll(added).toMatchObject({ code: "not-found" });
  });

  it("is refused if it never ends", async () => {
    await expect(withRaw({ endless: true })).rejects.toThrow("1000 pages");
  });

  it("guards the tools that needsApproval names, and refuses a misspelt one", async () => {
    const host = await withRaw({ pages: [named("do", "drop")] }, { needsApproval: ["drop"] });
    expect(await host.executeTool("mcp__raw__drop")).toMatchObject({ code: "denied" });
    expect((await stateOf(host)).name).toBe("do");
    await expect(host.connectMcp("b", { ...raw(), needsApproval: ["od"] })).rejects.toThrow(/"od".*has: do/);
  });
});

describe("a call", () => {
  it("keeps whatever a result says, and says it once", async () => {
    const host = await withRaw();
    const given = (structuredContent: unknown, ...texts: string[]) =>
      host.executeTool("mcp__raw__do", {
        result: { structuredContent, content: texts.map((text) => ({ type: "text", text })) },
      });

    expect(await given({ rows: [1] })).toEqual({ rows: [1] });
    expect(await given({ rows: [7] }, "Found 1 row.")).toBe('Found 1 row.\n{"rows":[7]}');
    expect(await given({ a: 1, b: 2 }, '{"b": 2, "a": 1}')).toBe('{"b": 2, "a": 1}');
    expect(await given({ result: [1, 2] }, "1", "2")).toBe("1\n2");
    expect(await host.executeTool("mcp__raw__do", { size: 20_000_000 })).toHaveLength(20_000_000);
    expect(await host.executeTool("mcp__raw__do", { error: { code: -32603, message: "No disk" } })).toMatchObject({
      code: "failed",
      error: expect.stringContaining("No disk"),
    });
  });

  it("shows the model its images and PDFs, and names other binaries", async () => {
    const data = Buffer.from("some bytes").toString("base64");
    const content = [
      { type: "image", data: btoa("a picture"), mimeType: "image/png" },
      { type: "resource", resource: { uri: "file:///a.pdf", blob: data, mimeType: "application/pdf" } },
      { type: "resource", resource: { uri: "file:///a.zip", blob: data, mimeType: "application/zip" } },
    ];
    const { host, server } = await setUp([
      { toolCalls: [{ name: "mcp__raw__do", input: { result: { content } } }] },
      "Done.",
    ]);
    await host.connectMcp("raw", raw());
    await host.generate("Go");
    expect(server.requests[1]?.files.map(({ mediaType }) => mediaType)).toEqual(["image/png", "application/pdf"]);
    expect(server.requests[1]?.toolResults[0]?.text).toContain("a.zip: application/zip, 10 bytes, not shown");
  });

  it("rounds no number, on its way out or back", async () => {
    const id = "1234567890123456789";
    const inputSchema = { properties: { id: { type: "integer" } } };
    const { host, server } = await setUp([
      {
        toolCalls: [
          { name: "mcp__raw__do", input: { json: `{"content":[],"structuredContent":{"id":${id},"n":1}}` } },
          { name: "mcp__raw__do", arguments: `{"id":${id}}` },
        ],
      },
      "Done.",
    ]);
    await host.connectMcp("raw", raw({ pages: [[{ name: "do", inputSchema }]] }));
    await host.generate("Go");
    expect(server.requests[1]?.toolResults.map(({ text }) => text)).toEqual([
      `{"id":"${id}","n":1}`,
      expect.stringContaining(`${id} has too many digits`),
    ]);
  });

  it("shares one process with every worker, and is cancelled on the server with its worker", async () => {
    const { host } = await setUp(() => ({ toolCalls: [{ name: "mcp__raw__do", input: { hang: true } }] }));
    await host.connectMcp("raw", raw());
    for (const task of ["One", "Two", "Three"]) await host.spawnDelegate({ task });
    await expect.poll(() => stateOf(host)).toMatchObject({ hanging: 3 });

    await host.cancelDelegates();
    expect(await stateOf(host)).toMatchObject({ cancelled: 3 });
  });

  it("has a process of its worker's own with perWorker, which ends with the worker", async () => {
    const { host } = await setUp(({ step, toolResults }) =>
      step === 0
        ? { toolCalls: named("mcp__raw__do", "mcp__raw__do") }
        : toolResults.map(({ text }) => JSON.parse(text).pid).join(),
    );
    await host.connectMcp("raw", { ...raw(), perWorker: true });
    const agent = { id: "browser", description: "Browses.", instructions: "Browse." };
    const results = await Promise.all(["One", "Two"].map((task) => host.runIsolatedAgent(agent, task)));
    const [a, b, c, d] = results.flatMap(({ content }) => content.split(",").map(Number)) as [
      number,
      number,
      number,
      number,
    ];

    expect([a === b, c === d, a === c]).toEqual([true, true, false]);
    await expect.poll(() => [a, c].some(isRunning)).toBe(false);
    expect((await stateOf(host)).name).toBe("do");
  });

  it("is given up when the server stays silent", async () => {
    const host = await withRaw({}, { timeoutMs: 50 });
    expect(await host.executeTool("mcp__raw__do", { hang: true })).toMatchObject({
      error: expect.stringContaining("silent for 50 ms"),
    });
  });

  it("fails with the last words of a server that dies, less its keys, and later calls share one new process", async () => {
    const host = await withRaw({}, { env: { API_TOKEN: "a-very-secret-token" } });
    const { pid } = await stateOf(host);
    const failures = await Promise.all([
      host.executeTool("mcp__raw__do", { hang: true }),
      host.executeTool("mcp__raw__do", { die: "Out of memory" }),
    ]);
    const error = expect.stringMatching(/"raw" went away.*may have taken effect.*code 3.*Out of memory \[secret]/);
    expect(failures).toMatchObject([{ code: "failed", error }, { error }]);

    const [first, second] = await Promise.all([stateOf(host), stateOf(host)]);
    expect(first.pid).not.toBe(pid);
    expect(second).toEqual({ ...first, hanging: 0 });
  });

  it("fails, and no other after it, when its result is past the limit", async () => {
    const host = await withRaw();
    expect(await host.executeTool("mcp__raw__do", { size: 70_000_000 })).toMatchObject({
      error: expect.stringContaining("more than 67108864 bytes"),
    });
    expect((await stateOf(host)).name).toBe("do");
  });
});

describe("a connection", () => {
  it.each([
    [{ command: "no-such-program-here" }, /"no-such-program-here" was not found/],
    [{ command: "no-such-program-here -y x" }, /the rest as "args"/],
    [node("-e", "console.error('Set DB_PATH'); process.exit(2)"), /code 2, after writing: Set DB_PATH/],
    [{ ...raw(), cwd: "/no/such/folder" }, /cwd.*does not exist/],
    [{}, /either a "command" or a "url"/],
    [{ url: "localhost:80" }, /begins with http/],
    [{ command: "x", arg: [] }, /no option "arg"/],
  ])("that cannot be made says why, and leaves its name free: %j", async (config, why) => {
    const { host } = await setUp();
    await expect(host.connectMcp("raw", config as never)).rejects.toThrow(why);
    expect((await host.connectMcp("raw", raw())).tools).toEqual(["mcp__raw__do"]);
  });

  it("cannot take another's name, even in the same tick", async () => {
    const { host } = await setUp();
    const outcomes = await Promise.allSettled([host.connectMcp("a.b", raw()), host.connectMcp("a b", raw())]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  });

  it("is closed by dispose, though the server will not leave and a call is in flight", async () => {
    const host = await withRaw({ stubborn: "very" });
    const hanging = host.executeTool("mcp__raw__do", { hang: true }).catch((error) => error);
    const { pid } = await stateOf(host);
    await host.dispose();
    expect(isRunning(pid)).toBe(false);
    expect(await hanging).toMatchObject({ code: "disposed" });
  });

  it("is given up by dispose while the server is still starting", async () => {
    const { host } = await setUp();
    const file = join(temporaryFolder(), "pid");
    const silent = node(
      "-e",
      "fs.writeFileSync(process.argv[1], String(process.pid)); setInterval(() => {}, 1e3)",
      file,
    );
    const connecting = host.connectMcp("slow", silent).catch((error) => error);
    await expect.poll(() => readFileSync(file, "utf8")).not.toBe("");
    await host.dispose();
    expect(await connecting).toMatchObject({ code: "disposed" });
    expect(isRunning(Number(readFileSync(file, "utf8")))).toBe(false);
  });

  it("lets a script that never disposes exit, and its server with it", async () => {
    const job = JSON.stringify({ config: raw({ stubborn: true }), tool: "do" });
    const { stdout } = await promisify(execFile)(process.execPath, [
      "--import",
      "tsx",
      fixture("never-disposes.ts"),
      job,
    ]);
    await expect.poll(() => isRunning(JSON.parse(stdout).pid)).toBe(false);
  });
});

it("takes a line of coloured progress for a log, and refuses a message that nests too deep", async () => {
  const host = await withRaw();
  const log = `[build] ${"\r\x1b[2K\x1b[32m1\x1b[0m".repeat(500)}`;
  expect(await host.executeTool("mcp__raw__do", { log })).toContain('"name":"do"');
  const json = "[".repeat(1001) + "]".repeat(1001);
  expect(await host.executeTool("mcp__raw__do", { json })).toMatchObject({
    error: expect.stringContaining("1000 levels"),
  });
});
