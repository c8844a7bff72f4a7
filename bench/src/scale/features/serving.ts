// The client is in this process too, and its requests go over loopback.
import assert from "node:assert/strict";
import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Legate } from "../../../../dist/index.js";
import type { HandlerOptions } from "../../../../dist/server/index.js";
import { atOnce, cpuUsEach, type Feature, fanOut, hostOf, inTurn, timeHost } from "../kit.ts";
import { steps, team } from "../model.ts";
import { withLookup } from "./tools.ts";
import { wideTeam, withAgent } from "./trees.ts";

interface Client {
  url: string;
  /** Posts `body` if there is one, and gives the whole answer. */
  ask(path: string, body?: object, account?: string): Promise<string>;
}

async function serving(
  host: Legate,
  measure: (client: Client) => Promise<number>,
  chat?: HandlerOptions["chat"],
): Promise<number> {
  const { serve } = await import("@hono/node-server");
  const { createHandler } = await import("../../../../dist/server/index.js");
  const handler = createHandler(host, {
    chat,
    authorize: ({ headers }) => ({ account: headers.get("account") ?? "" }),
  });
  const server = serve({ fetch: handler, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false }) as Server;
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    "a2a-version": "1.0",
  };
  const ask: Client["ask"] = async (path, body, account = "acme") => {
    const init = { method: body ? "POST" : "GET", headers: { ...headers, account }, body: JSON.stringify(body) };
    return (await fetch(url + path, init)).text();
  };
  return measure({ url, ask }).finally(() => server.close().closeAllConnections());
}

function saying(text: string, id = "first"): object {
  return { id: "1", messages: [{ id, role: "user", parts: [{ type: "text", text }] }] };
}

export const served: Record<string, Feature> = {
  "chat-accounts": {
    title: "N accounts each send a first chat message over HTTP",
    unit: "message",
    usual: 20,
    measure(size) {
      const host = hostOf(steps());
      return serving(host, ({ ask }) =>
        timeHost(host, size, () =>
          atOnce(size, async (index) => assert.match(await ask("/chat", saying("Hi"), `account ${index}`), /Done\./)),
        ),
      );
    },
  },
  "chat-page": {
    title: "Reload the last 20 turns of a chat of N",
    unit: "reload",
    usual: 30,
    measure: (size) =>
      serving(hostOf(steps()), async ({ ask }) => {
        await inTurn(size, (index) => ask("/chat", saying("Hi", `${index}`)));
        const reload = async (): Promise<void> => assert.equal(JSON.parse(await ask("/chat/1?limit=20")).length, 40);
        return cpuUsEach(20, () => inTurn(20, reload));
      }),
  },
  "chat-approvals": {
    title: "A chat client approves a call of each of N workers",
    unit: "approval",
    usual: 50,
    measure(size) {
      const host = withAgent(hostOf(team(steps(fanOut(size)), steps([["lookup", {}]])), { approvals: "queue" }));
      withLookup(host, { needsApproval: true });
      const approveAll = async ({ ask }: Client): Promise<void> => {
        for (let stream = await ask("/chat", saying("Lead")); !stream.includes('"stopReason":"completed"'); ) {
          const history = (await ask("/chat/1")).replaceAll(
            '"approval-requested","approval":{',
            '"approval-responded","approval":{"approved":true,',
          );
          stream = await ask("/chat", { id: "1", messages: JSON.parse(history) });
        }
        assert.equal((await ask("/chat/1")).split('"approved":true').length - 1, size);
      };
      const chat = { budget: { maxRuns: size } };
      return serving(host, (client) => timeHost(host, size, () => approveAll(client)), chat);
    },
  },
  a2a: {
    title: "Make N calls to a remote agent over A2A, counting both ends",
    unit: "call",
    usual: 15,
    measure: (size) =>
      serving(hostOf(steps()), async ({ url }) => {
        const host = hostOf(steps());
        await host.registerRemoteAgent({ id: "far", url, headers: { account: "acme" } });
        const call = async (index: number): Promise<void> =>
          assert.match(JSON.stringify(await host.executeTool("far", { task: `Part ${index}` })), /Done\./);
        return timeHost(host, size, () => atOnce(size, call));
      }),
  },
  "a2a-tasks": {
    title: "Get the first 20 of N tasks in one A2A context",
    unit: "task",
    usual: 30,
    measure: (size) =>
      serving(hostOf(steps()), async ({ ask }) => {
        const call = async (method: string, params: object): Promise<string> =>
          ask("/a2a", { jsonrpc: "2.0", id: 1, method, params });
        const ids = await inTurn(size, async (index) => {
          const message = { messageId: `${index}`, contextId: "one", role: "ROLE_USER", parts: [{ text: "Hi" }] };
          return JSON.parse(await call("SendMessage", { message })).result.task.id;
        });
        return cpuUsEach(20, () =>
          inTurn(20, async (index) => assert.match(await call("GetTask", { id: ids[index] }), /Done\./)),
        );
      }),
  },
  "mcp-http": {
    title: "An MCP client calls N agents over HTTP",
    unit: "worker",
    usual: 25,
    measure(size) {
      const host = withAgent(hostOf(steps()));
      return serving(host, ({ ask }) =>
        timeHost(host, size, () =>
          atOnce(size, async (id) => {
            const params = { name: "agent", arguments: { task: `Part ${id}` } };
            assert.match(await ask("/mcp", { jsonrpc: "2.0", id, method: "tools/call", params }), /Done\./);
          }),
        ),
      );
    },
  },
  replay: {
    title: "Export a turn of N workers, and replay it",
    unit: "worker",
    usual: 100,
    async measure(size) {
      const { replayModel } = await import("../../../../dist/testing/index.js");
      const turn = { input: "Lead", budget: { maxRuns: size } };
      const host = wideTeam(size);
      const { runId } = await host.generate(turn);
      return cpuUsEach(size, async () => {
        const model = replayModel(await host.exportTree(runId));
        await withAgent(hostOf(steps(), { model })).generate(turn);
        model.assertDone();
      });
    },
  },
};
