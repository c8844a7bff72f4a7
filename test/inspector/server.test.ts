import { limits } from "legate";
import { type Inspector, startInspector } from "legate/inspector";
import { request } from "undici";
import { expect, test } from "vitest";
import { agent, call, calling, doors, times, tool } from "../support/cast.ts";
import { repository, sh, team } from "../workspace/repository.ts";
import { put } from "../workspace/set-up.ts";
import { inspect } from "./inspect.ts";

async function send({ url }: Inspector, path: string, options: { body?: string; headers?: object } = {}) {
  const headers = { authorization: `Bearer ${new URL(url).searchParams.get("token")}`, ...options.headers };
  const method = options.body === undefined ? "GET" : "POST";
  const response = await request(new URL(path, url), { method, headers, body: options.body, reset: true });
  const text = await response.body.text();
  return { status: response.statusCode, headers: response.headers, text, json: JSON.parse(text) };
}

test("the link is on loopback, and only its own token opens the data", async () => {
  const { host, viewer, inspector } = await inspect();
  const { runId } = await host.generate("job");
  const link = new URL(inspector.url);
  expect(inspector.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{32}$/);
  expect((await send(inspector, "/api/runs")).json).toMatchObject([{ runId, tree: { runs: 1 } }]);
  expect((await fetch(`${link.origin}/api/runs${link.search}`)).status).toBe(200);

  const other = await startInspector(viewer);
  await other.close();
  const paths = ["runs", "status", `runs/${runId}`, `runs/${runId}/tree`, `runs/${runId}/conversation`, "absent"];
  for (const search of ["", "?token=", new URL(other.url).search]) {
    for (const path of paths) expect((await fetch(`${link.origin}/api/${path}${search}`)).status).toBe(401);
    expect((await fetch(`${link.origin}/api/runs/${runId}/cancel${search}`, { method: "POST" })).status).toBe(401);
  }
});

test("a request under another name or from another origin is refused, token or not", async () => {
  const door = doors();
  const { host, inspector } = await inspect(door.held);
  await host.spawnDelegate({ task: "job" });
  const cancel = `/api/runs/${(await host.listRuns())[0]?.runId}/cancel`;
  const { port, origin } = new URL(inspector.url);
  for (const headers of [
    { host: `other.example:${port}` },
    { host: `localhost.other.example:${port}` },
    { origin: "http://other.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
  ]) {
    expect((await send(inspector, "/", { headers })).status).toBe(403);
    expect((await send(inspector, cancel, { headers, body: "" })).status).toBe(403);
  }
  expect((await send(inspector, "/api/runs", { headers: { host: "localhost:9000" } })).status).toBe(200);
  const cancelled = await send(inspector, cancel, { headers: { origin }, body: "" });
  expect(cancelled.json).toEqual({ cancelled: 1 });
  expect(cancelled.headers).toMatchObject({
    "content-security-policy": expect.stringMatching(/^default-src 'none'; script-src 'self';/),
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
  });
});

test("bad input gets an error that names it", async () => {
  const { host, inspector } = await inspect();
  const run = `/api/runs/${(await host.generate("job")).runId}`;
  const cases: [path: string, body: string | undefined, status: number, words: string][] = [
    ["/api/runs?limit=many", undefined, 400, "limit"],
    ["/api/runs?limit=0", undefined, 400, "limit"],
    ["/api/runs?status=fine", undefined, 400, "status"],
    ["/api/runs?session=%00", undefined, 400, "sessionId"],
    [`${run}/conversation?offset=-1`, undefined, 400, "offset"],
    ["/api/runs/absent/tree", undefined, 404, "absent"],
    ["/api/artifacts/absent", undefined, 404, "absent"],
    [`${run}/steer`, "{", 400, "JSON"],
    [`${run}/steer`, "null", 400, "message"],
    [`${run}/steer`, JSON.stringify({ message: "x".repeat(limits.taskChars + 1) }), 400, "at most"],
    [`${run}/continue`, "", 409, "done"],
    ["/api/approvals/absent", '{"approved":"no"}', 400, "approved"],
    ["/api/approvals/absent", '{"approved":true}', 404, "No approval"],
  ];
  for (const [path, body, status, words] of cases)
    expect(await send(inspector, path, { body }), path).toMatchObject({
      status,
      json: { error: expect.stringContaining(words) },
    });
});

test("a port that is taken or impossible is named, and closing frees the port and leaves the host usable", async () => {
  const { viewer, inspector } = await inspect();
  const port = Number(new URL(inspector.url).port);
  await expect(startInspector(viewer, { port })).rejects.toThrow(`Port ${port} is in use`);
  await expect(startInspector(viewer, { port: 70_000 })).rejects.toThrow("0 to 65535");
  await expect(startInspector(viewer, { hostname: "localhost" } as object)).rejects.toThrow('no option "hostname"');
  await inspector.close();
  const again = await startInspector(viewer, { port });
  expect((await send(again, "/api/runs")).json).toEqual([]);
  await again.close();
});

test("a conversation is paged, names each result's tool on any page, and keeps the tool context out", async () => {
  const long = `${"x".repeat(1999)}😀 and more`;
  const { host, inspector } = await inspect([
    calling(...times(60, (index) => call(index % 2 ? "odd" : "even", { index }))),
    long,
  ]);
  host.registerTools({ odd: tool(({ index }) => `odd ${index}`), even: tool(({ index }) => `even ${index}`) });
  const { runId } = await host.runIsolatedAgent(agent("scout"), "job", { toolContext: { key: "sesame" } });
  const path = `/api/runs/${runId}/conversation`;

  const pages = [await send(inspector, path), await send(inspector, `${path}?offset=50`)];
  const entries = pages.flatMap((page) => page.json.entries);
  expect(entries).toHaveLength(pages[0]?.json.total);
  const results = entries.flatMap((entry) => entry.items).filter((item) => item.role === "result");
  expect(results).toHaveLength(60);
  for (const { title, text } of results) expect(text.split(" ")[0]).toBe(title);

  const answer = entries.at(-2);
  expect(answer).toMatchObject({ cut: true, items: [{ text: "x".repeat(1999), omitted: 11 }] });
  expect((await send(inspector, `${path}?offset=${answer.offset}&whole=true`)).json.entries).toMatchObject([
    { cut: false, items: [{ text: long }] },
  ]);
  for (const place of [`${path}?whole=true`, `/api/runs/${runId}`, `/api/runs/${runId}/tree`])
    expect((await send(inspector, place)).text).not.toContain("sesame");
});

test("lists a run's calls when git has lost its diff, and says why", async () => {
  const repo = repository({ a: "1\n" });
  const { host } = await team(repo.root, {
    async *lead() {
      yield sh("echo 2 > a");
    },
  });
  const { runId } = await host.generate("lead");
  repo.git("update-ref", "-d", `refs/legate/runs/${runId}`);
  put(repo.root, { a: "3\n" });
  repo.git("gc", "--prune=now");
  await using inspector = await startInspector(host, { root: repo.root });
  expect((await send(inspector, `/api/runs/${runId}/edits`)).json).toMatchObject({
    edits: [{ name: "run_command" }],
    whyNoDiff: expect.stringMatching(/^git .* failed/),
  });
});
