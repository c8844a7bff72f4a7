import { DelegationPool, type ExportedTree, Legate, type Question } from "legate";
import { type ReplayOptions, replayModel, type ScriptFunction } from "legate/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { camera, pixel } from "../support/camera.ts";
import { agent, ask, call, calling, doors, supervising, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

type Equip = (host: Legate) => unknown;

async function record(script: ScriptFunction, equip: Equip): Promise<ExportedTree> {
  const { host } = await setUp(script);
  equip(host);
  const { runId } = await host.generate("job");
  return JSON.parse(JSON.stringify(await host.operator.exportTree(runId)));
}

/** Gives the answer, or the error of the replay. */
async function replay(tree: ExportedTree, equip: Equip, options?: ReplayOptions, capacity = 4) {
  const model = replayModel(tree, options);
  const host = new Legate({ model, store: ":memory:", pool: new DelegationPool({ capacity }) });
  onTestFinished(() => host.dispose());
  equip(host);
  const result = await host.generate({ input: tree.input }).catch(() => undefined);
  try {
    model.assertDone();
    return result?.content;
  } catch (error) {
    return (error as Error).message;
  }
}

const digging = supervising([times(3, (index) => ask("digger", `dig ${index}`))], ({ task, step, lastText }) =>
  step === 0 ? calling(call("look", { at: task })) : `Saw ${lastText}`,
);
const diggers =
  ({ instructions = "Dig.\nReport.", description = "Looks.", found = "sand", slow = "" } = {}): Equip =>
  (host) => {
    const door = doors();
    let looks = 0;
    const look = tool(async ({ at }) => {
      if (++looks === 3) door.open("others");
      if (at === slow) await door.pass("others");
      return `${found} at ${at}`;
    });
    host.registerTool("look", { ...look, description });
    host.registerAgentTool(agent("digger", { instructions }));
  };

test("what forks inherit is recorded once, and a change to it is still found", async () => {
  const forking = calling(call("delegate_each", { task: "Check", items: ["one", "two"], fork: true }));
  const script: ScriptFunction = ({ step, lastText }) =>
    step === 0 ? calling(call("look", { at: "pit" })) : lastText.includes("sand") ? forking : "Fine.";
  const finding =
    (found: string): Equip =>
    (host) => {
      host.registerTool(
        "look",
        tool(() => found),
      );
      host.registerDelegationTools();
    };
  const tree = await record(script, finding("wet sand"));
  expect([tree.runs.length, JSON.stringify(tree).match(/wet sand/g)?.length]).toEqual([3, 1]);
  expect(await replay(tree, finding("wet sand"))).toBe("Fine.");
  expect(await replay(tree, finding("dry sand"))).toContain("+ dry sand");
});

test("a very long text that names a private key is exported", async () => {
  const tree = await record(
    () => `-----BEGIN PRIVATE KEY-----${"a".repeat(1e7)}`,
    () => {},
  );
  expect(tree.result?.content).toMatch(/^\[secret\]/);
});

test("parallel workers get their own replies, in whatever order they ask", async () => {
  const tree = await record(digging, diggers({ slow: "dig 2" }));
  expect(tree.result).toEqual({ status: "completed", content: "Done." });
  expect(await replay(tree, diggers({ slow: "dig 0" }))).toBe("Done.");
  expect(await replay(tree, diggers(), {}, 1)).toBe("Done.");
});

test("a changed prompt, tool or result fails with its difference, and an ignored one does not", async () => {
  const tree = await record(digging, diggers());
  expect(await replay(tree, diggers({ instructions: "Dig.\nSay nothing." }))).toMatch(
    /^Call 1 of digger \("dig \d"\) .*\nThe system prompt differs:\n {2}Dig\.\n- Report\.\n\+ Say nothing\.$/,
  );
  expect(await replay(tree, diggers({ description: "Peers." }))).toContain(
    "The tool look differs:\n- Looks.\n+ Peers.",
  );
  expect(await replay(tree, diggers({ found: "clay" }))).toMatch(
    /result of look differs:\n- sand at (.*)\n\+ clay at \1$/,
  );
  expect(await replay(tree, diggers({ found: "clay" }), { ignore: [/sand|clay/] })).toBe("Done.");
  expect(await replay({ ...tree, input: "other" }, diggers())).toContain("- job\n+ other");
  expect(() => replayModel({} as ExportedTree)).toThrow("what exportTree gives");
});

test("background workers land in their recorded order, and replies name the ids of today", async () => {
  const door = doors();
  const { host } = await setUp(async ({ system, task, step, toolResults, messages }) => {
    if (system !== "") return task === "earlier" ? "Did it." : door.pass(task).then(() => `Did ${task}`);
    if (step === 0) return calling(ask("delegate_task", "slow"), ask("delegate_task", "quick"));
    if (step === 1) door.open("quick");
    if (step === 2)
      return calling(call("retrieve_context", { artifactId: toolResults[0]?.json.completed[0].report.artifactId }));
    if (step === 3) door.open("slow");
    const { workerId } = JSON.parse(messages[2]?.text ?? "");
    return step === 4 ? `Finished ${workerId}.` : calling(call("collect_results", step === 3 ? { workerId } : {}));
  });
  const equip: Equip = (host) => host.registerDelegationTools();
  equip(host);
  await host.spawnDelegate({ task: "earlier", sessionId: "other" });
  const { runId, content } = await host.generate("job");
  expect(content).toBe("Finished w2.");
  expect(await replay(await host.operator.exportTree(runId), equip)).toBe("Finished w1.");
});

test("a pass that extracts data is replayed, and a replay that stops short says so", async () => {
  const equip: Equip = (host) =>
    host.registerAgentTool(agent("counter", { extraction: { schema: z.object({ count: z.number() }) } }));
  const tree = await record(
    supervising([[ask("counter", "count")]], ({ system }) => (system.startsWith("counter") ? "Three." : '{"count":3}')),
    equip,
  );
  expect(await replay(tree, equip)).toBe("Done.");
  expect(() => replayModel(tree).assertDone()).toThrow('counter ("count") made 0 of its 2 calls');
});

test("an export holds no secret, and replays with other secrets in their place", async () => {
  const settings = (mark: string) => ({
    env: `NAME=shop\nOPENAI_API_KEY=sk-${mark}0123456789abcdef\nsee\nghp_${mark}0123456789abcdef`,
    password: `horse ${mark} staple`,
    address: `https://bob:${mark}@db.example/x`,
    header: `Authorization: Bearer ${mark}123`,
    pem: `-----BEGIN RSA PRIVATE KEY-----\n${mark}\n-----END RSA PRIVATE KEY-----`,
    more: `GITHUB=ghp_${mark}0123456789abcdef\npassword: open${mark}\nAuthorization: Bearer ${mark}word`,
    encrypted: `-----BEGIN RSA PRIVATE KEY-----\nDEK-Info: AES-128-CBC\n${mark}\n-----END RSA PRIVATE KEY-----`,
    key: "user-name",
  });
  const equip =
    (mark: string): Equip =>
    (host) => {
      host.setToolContext({ tenant: "acme-inc", apiToken: `plain-${mark}` });
      host.registerTool(
        "read",
        tool((_, { apiToken }) => ({ ...settings(mark), log: `Used ${apiToken} today` })),
      );
    };
  const tree = await record(supervising([[call("read")]]), equip("sesame"));
  expect(JSON.stringify(tree)).not.toMatch(/sesame|acme-inc/);
  expect(JSON.parse(tree.runs[0]?.calls[1]?.sent?.[0]?.text ?? "")).toMatchObject({
    env: "NAME=shop\nOPENAI_API_KEY=[secret]\nsee\n[secret]",
    key: "user-name",
  });
  expect(await replay(tree, equip("another"))).toBe("Done.");
});

test("an error that quotes a secret of its turn's context reaches neither the model nor an export", async () => {
  const { host, server } = await setUp(supervising([[call("read")]]));
  host.registerTool(
    "read",
    tool((_, { apiKey }) => Promise.reject(new Error(`${apiKey} is not valid`))),
  );
  const { runId } = await host.generate({ input: "Go", context: { apiKey: "open-sesame" } });
  expect(server.requests[1]?.lastText).toContain("[secret] is not valid");
  expect(JSON.stringify(await host.exportTree(runId))).not.toContain("sesame");
});

test("a secret that a tool returns from its context is masked, and the values beside it are not", async () => {
  const resolveContext = () => ({ tenantToken: "tenant-sesame" });
  const { host, server } = await setUp(supervising([[call("read")]]), { resolveContext });
  host.registerTool(
    "read",
    tool((_, { headers, tenantToken }) => ({ sent: headers, log: `Used ${tenantToken}` })),
  );
  const headers = { authorization: "open-sesame", accept: "application/json" };
  const { runId } = await host.generate({ input: "Go", context: { headers } });
  expect(JSON.parse(server.requests[1].lastText)).toEqual({
    sent: { authorization: "[secret]", accept: "application/json" },
    log: "Used [secret]",
  });
  expect(JSON.stringify(await host.exportTree(runId))).not.toContain("sesame");
});

test.each([
  [{ apiKeys: { github: "open-sesame" } }, "Used open-sesame", "Used [secret]"],
  [
    { credentials: { stripe: "open-sesame-012345", userId: "user_0123456789abc", database: "customers" } },
    "open-sesame-012345, user_0123456789abc, customers",
    "[secret], user_0123456789abc, customers",
  ],
  [
    { credentials: { password: "open-sesame" }, cookies: { visit: "open-barley" } },
    "open-sesame open-barley",
    "[secret] [secret]",
  ],
  [
    { apiKeys: { email: "open-sesame" }, tokenForUser: "open-barley-012345" },
    "open-sesame open-barley-012345",
    "[secret] [secret]",
  ],
  [{ key: "reports/2026/q1.pdf" }, "reports/2026/q1.pdf", "reports/2026/q1.pdf"],
  [{ key: "open/sesame+0123456789=" }, "open/sesame+0123456789=", "[secret]"],
  [{ ticket: { key: "PROJ-1234" }, authProvider: "google-oauth" }, "PROJ-1234 google-oauth", "PROJ-1234 google-oauth"],
  [{ auth: { orgId: "org_12345", token: "open-sesame" } }, "org_12345 open-sesame", "org_12345 [secret]"],
])("with the context %j, the result %j is shown as %j", async (context, returned, shown) => {
  const { host, server } = await setUp(supervising([[call("read")]]));
  host.registerTool(
    "read",
    tool(() => returned),
  );
  await host.generate({ input: "Go", context });
  expect(server.requests[1].lastText).toBe(shown);
});

test("a secret is masked after it has been renewed, and where a long error is cut", async () => {
  const { host, server } = await setUp(supervising([[call("read")], [call("renew")], [call("fail")]]));
  host.registerTools({
    read: tool(),
    renew: tool((_, { auth }) => (auth.token = `open-sesame-${"0".repeat(60)}`)),
    fail: tool((_, { auth }) => Promise.reject(new Error("x".repeat(3970) + auth.token))),
  });
  await host.generate({ input: "Go", context: { auth: { token: "first-token" } } });
  expect(server.requests[2].lastText).toBe("[secret]");
  expect(server.requests[3].lastText).toContain("x[secret]");
});

test("a secret is masked after it has been renewed or added in a large collection", async () => {
  const { host, server } = await setUp(supervising([[call("read")], [call("renew")]]));
  host.registerTools({
    read: tool((_, { users }) => users[7].name),
    renew: tool((_, { tokens, users }) => {
      tokens.user7 = "second-token";
      users[7].password = "open-sesame";
      return `${tokens.user7} ${users[7].password} ${users[7].name}`;
    }),
  });
  const tokens = Object.fromEntries(times(500, (index) => [`user${index}`, `first-token-${index}`]));
  const users = times(500, (index) => ({ name: `Customer ${index}` }));
  await host.generate({ input: "Go", context: { tokens, users } });
  expect(server.requests.slice(1).map(({ lastText }) => lastText)).toEqual([
    "Customer 7",
    "[secret] [secret] Customer 7",
  ]);
});

test("a secret is masked after it has left the context, and however deep it lies", async () => {
  const names = ["take", "expire", "deep", "throwDeep"];
  const { host, server } = await setUp(supervising(names.map((name) => [call(name)])));
  const deepToken = ({ tenants }) => tenants.acme.services.code.hosted.token;
  const fail = (words) => Promise.reject(new Error(words));
  host.registerTools({
    take: tool((_, { apiKeys }) => `Used ${apiKeys.pop()}`),
    expire: tool((_, { apiKeys }) => fail(`Refused ${apiKeys.pop()}`)),
    deep: tool((_, context) => `Used ${deepToken(context)}`),
    throwDeep: tool((_, context) => fail(`Refused ${deepToken(context)}`)),
  });
  const tenants = { acme: { services: { code: { hosted: { token: "far-down-token" } } } } };
  Object.assign(tenants.acme.services, { owner: tenants.acme, all: tenants, self: tenants.acme.services });
  await host.generate({ input: "Go", context: { apiKeys: ["first-of-two", "second-of-two"], tenants } });
  expect(server.requests.slice(1).map(({ lastText }) => /(Used|Refused) [[\]\w-]+/.exec(lastText)?.[0])).toEqual(
    times(2, () => ["Used [secret]", "Refused [secret]"]).flat(),
  );
});

test("a result keeps the plain facts of a document in the context, and an error loses what may be a secret", async () => {
  const { host, server } = await setUp(supervising([[call("read")], [call("expire")]]));
  const facts = {
    headers: ["Customer", "Quantity"],
    tokenUrl: "https://example.com/token",
    nextPageToken: "page-0002",
    password: "Password",
    forgotPassword: "Forgot your password?",
  };
  const deep = { a: { b: { c: { ...structuredClone(facts), key: "uploads/2026/report-final" } } } };
  const auth = { sessions: ["abcdefgh12345"], a: { b: { c: { d: { cursor: "far-down-value" } } } } };
  host.registerTools({
    read: tool(() => [facts, deep]),
    expire: tool(() => Promise.reject(new Error(`Refused ${auth.sessions.pop()} ${auth.a.b.c.d.cursor}.`))),
  });
  await host.generate({ input: "Go", context: { facts, document: { deep }, auth } });
  expect(JSON.parse(server.requests[1].lastText)).toEqual([facts, deep]);
  expect(server.requests[2].lastText).toContain("Refused [secret] [secret].");
});

test("a worker that its provider failed, and one that was cancelled in a call, end as they did", async () => {
  const door = doors();
  const equip: Equip = (host) => {
    host.registerAgentTool(agent("digger"));
    host.registerDelegationTools();
  };
  const steps = [[ask("delegate_task", "endless"), ask("digger", "fail")], [call("cancel_worker", { workerId: "w1" })]];
  const tree = await record(
    supervising(steps, async (request) => {
      if (request.task === "endless") return door.held(request);
      await door.reached("endless");
      return { error: { status: 400, message: "No." } };
    }),
    equip,
  );
  expect(tree.runs.flatMap(({ calls }) => calls.flatMap((call) => call.unanswered ?? []))).toHaveLength(2);
  expect(await replay(tree, equip)).toBe("Done.");
});

test("a picture is compared by its bytes, whatever its id", async () => {
  const { host } = await setUp(supervising([[call("shoot")]]));
  host.registerTool("shoot", camera());
  const tree = await host.operator.exportTree((await host.generate({ input: "job", sessionId: "other" })).runId);
  expect(await replay(tree, (host) => host.registerTool("shoot", camera()))).toBe("Done.");
  const retouched = camera(pixel.replace("Nk+M", "Nk+N"));
  expect(await replay(tree, (host) => host.registerTool("shoot", retouched))).toMatch(/shoot differs:.*sha256/s);
});

test("a turn with files, a question, an approval and forks is a test of a few lines", async () => {
  const steps = [
    [call("ask_user", { question: "Which?" })],
    [call("pay", { to: "a" })],
    [call("delegate_each", { task: "Check", items: ["one", "two"], fork: true })],
  ];
  const { host } = await setUp(
    ({ step, lastText }) =>
      lastText.includes("Check") && !lastText.startsWith("{")
        ? `Checked ${lastText.slice(-3)}`
        : steps[step]
          ? calling(...steps[step])
          : "Done.",
    { approvals: () => ({ approved: false, reason: "Not today" }) },
  );
  const equip = (host: Legate, answer: (question: Question) => string) => {
    host.registerTool("pay", { ...tool(), needsApproval: true });
    host.registerDelegationTools();
    host.registerQuestionTools({ answer });
  };
  equip(host, () => "The red one");
  const input = [
    { type: "text", text: "job" },
    { type: "image", image: pixel },
    { type: "file", data: Buffer.from("Notes"), mediaType: "text/plain", filename: "a.txt" },
  ] as const;
  const tree = await host.exportTree((await host.generate({ input, sessionId: "live" })).runId);
  expect(tree.runs).toHaveLength(3);

  const model = replayModel(JSON.parse(JSON.stringify(tree)));
  const again = new Legate({ model, store: ":memory:", approvals: model.approve });
  onTestFinished(() => again.dispose());
  equip(again, model.answer);
  expect((await again.generate({ input: tree.input })).content).toBe("Done.");
  model.assertDone();
});

test("a later turn of a conversation is replayed without those before it", async () => {
  const { host } = await setUp(({ lastText }) => `Re: ${lastText}`);
  const { runId } = await host.generate({ input: "job", continueFrom: (await host.generate("earlier")).runId });
  expect(await replay(await host.exportTree(runId), () => {})).toBe("Re: job");
});

test("a run that was summarised is replayed under the same window", async () => {
  const info = { contextWindow: 4000 };
  const { host } = await setUp(
    ({ system, lastText }) => {
      if (system) return "So far it looked.";
      const looks = Number(lastText) || 0;
      return looks < 12 ? { text: "Thinking. ".repeat(150), ...calling(call("look", { looks })) } : "Done.";
    },
    { modelInfo: { "scripted/model": info } },
  );
  const look = tool(({ looks }) => String(looks + 1));
  host.registerTool("look", look);
  const tree = await host.exportTree((await host.generate({ input: "job", maxSteps: 20 })).runId);
  expect(JSON.stringify(tree)).toContain("So far it looked.");

  const model = replayModel(tree);
  const again = new Legate({ model, store: ":memory:", modelInfo: { "scripted/replay": info } });
  onTestFinished(() => again.dispose());
  again.registerTool("look", look);
  await again.generate({ input: tree.input, maxSteps: 20 });
  model.assertDone();
});
