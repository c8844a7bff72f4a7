import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { call, configFile, newProject, type Project } from "./project.ts";

test("legate mcp hands a client's task to a worker in its folder", async () => {
  const { commandOf, folder, server } = await newProject(
    [call("read_file", { path: "a.txt" }), ({ lastText }) => `It says ${/apples/.exec(lastText)}.`],
    { "a.txt": "apples" },
  );
  const [command = "", ...args] = commandOf(["mcp", "--base-url", server.baseURL, "-m", "small"]);
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close());
  await client.connect(new StdioClientTransport({ command, args, cwd: folder, stderr: "ignore" }));
  await client.callTool({ name: "delegate_task", arguments: { task: "Read it" } });
  expect(JSON.stringify(await client.callTool({ name: "collect_results", arguments: {} }))).toContain(
    "It says apples.",
  );
});

test("legate mcp ends when its client goes away", async () => {
  const { legate } = await newProject([]);
  expect(await legate(["mcp"])).toMatchObject({ code: 0, stdout: "" });
});

test("legate mcp puts a command to its client's user", async () => {
  const { commandOf, folder, home, server, read } = await newProject([
    call("run_command", { command: "echo ran > log" }),
    "Done.",
  ]);
  const [command = "", ...args] = commandOf(["mcp", "--shell", "--base-url", server.baseURL, "-m", "small"]);
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: {} } } });
  const asked: string[] = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    asked.push(params.message);
    return { action: "accept", content: { allow: true } };
  });
  onTestFinished(() => client.close());
  await client.connect(new StdioClientTransport({ command, args, cwd: folder, env: { HOME: home }, stderr: "ignore" }));
  await client.callTool({ name: "delegate_task", arguments: { task: "Run it" } });
  await client.callTool({ name: "collect_results", arguments: {} });
  expect([asked, read("log")]).toEqual([[expect.stringContaining("echo ran > log")], "ran\n"]);
});

describe("legate serve", () => {
  async function serving({ start }: Project, ...args: string[]) {
    const running = start(["serve", "--port", "0", ...args]);
    await expect.poll(() => running.output.stdout).toMatch(args.includes("--config") ? /\n/ : /Bearer .*\n/);
    const [url = "", header = ""] = running.output.stdout.split("\n");
    function say(text: string, authorization = header.replace("Authorization: ", "")) {
      const messages = [{ id: text, role: "user", parts: [{ type: "text", text }] }];
      const headers = { authorization, "content-type": "application/json" };
      return fetch(`${url}/chat`, { method: "POST", headers, body: JSON.stringify({ id: "1", messages }) });
    }
    return { ...running, url, header, say };
  }

  test("answers only with the token that it prints, and keeps its chats across a restart", async () => {
    const project = await newProject(({ task }) => task);
    const first = await serving(project);
    expect(first.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    for (const wrong of ["", "Bearer wrong"]) expect((await first.say("Apples", wrong)).status).toBe(401);
    expect(await (await first.say("Apples")).text()).toContain("Apples");
    first.child.kill("SIGTERM");
    expect((await first.ended).code).toBe(0);

    const second = await serving(project);
    expect(await (await second.say("And then?")).text()).toContain("Apples");
  });

  test("takes authorize and chat from a config file", async () => {
    const project = await newProject(({ system }) => system, {
      "host.ts": `${configFile}
        export const authorize = (request: Request) => request.headers.get("authorization") === "ann" && { account: "ann" };
        export const chat = { systemPrompt: "Be brief." };`,
    });
    const { header, say } = await serving(project, "--config", "host.ts");
    expect([header, (await say("Hi", "bob")).status]).toEqual(["", 401]);
    expect(await (await say("Hi", "ann")).text()).toContain("Be brief.");
  });
});

test("legate inspect prints its link, and serves runs that start after it", async () => {
  const { start, legate } = await newProject(["Hi."]);
  const { child, output, ended } = start(["inspect", "--port", "0"]);
  await expect.poll(() => output.stdout).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\S+\n$/);
  const link = new URL(output.stdout);
  await legate(["run", "A later run"]);
  const runs = new URL("/api/runs", link);
  expect((await fetch(runs)).status).toBe(401);
  const headers = { authorization: `Bearer ${link.searchParams.get("token")}` };
  expect(await (await fetch(runs, { headers })).text()).toContain("A later run");
  expect((await legate(["inspect", "--port", link.port])).stderr).toMatch(/^error: Port \d+ is in use/);
  child.kill("SIGINT");
  expect((await ended).code).toBe(0);
});
