import { execFile } from "node:child_process";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { describe, expect, it, vi } from "vitest";
import {
  ask,
  chunk,
  claudeClosing,
  claudeOpening,
  completion,
  events,
  failure,
  loopback,
  resolverOf,
  send,
  streamed,
  user,
} from "../../test/support/loopback.ts";
import { limits } from "../core/limits.ts";

describe.each([
  { name: "local/m", opening: events(chunk({ content: "ok" })), closing: events(chunk({}, "stop"), "[DONE]") },
  { name: "anthropic/claude-sonnet-5-5", opening: claudeOpening, closing: claudeClosing },
])("a call to $name", ({ name, opening, closing }) => {
  it.each([
    ["before the headers", () => {}],
    ["after one chunk", (response: ServerResponse) => response.write(opening)],
  ])("stalls, and hangs up, when the server falls silent %s", async (_, handler) => {
    const server = await loopback(handler);
    const error = await failure(ask(server.resolver.resolve(name), { ...streamed, stallTimeoutMs: 100 }));
    expect(error).toMatchObject({ fault: "stalled", message: expect.stringContaining("stallTimeoutMs") });
    await expect.poll(() => server.sockets.size).toBe(0);
  });

  it("takes any bytes as life", async () => {
    const server = await loopback(async (response) => {
      response.write(opening);
      for (let beat = 0; beat < 30; beat++) response.write(await sleep(50, ": still here\n\n"));
      response.end(closing);
    });
    expect((await ask(server.resolver.resolve(name), { ...streamed, stallTimeoutMs: 1000 })).message.text).toBe("ok");
  });

  it("does not blame the server for time that this process spent busy", async () => {
    const server = await loopback((response) => {
      response.end(opening + closing);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    });
    expect((await ask(server.resolver.resolve(name), { ...streamed, stallTimeoutMs: 1000 })).message.text).toBe("ok");
  });

  it("keeps a finished reply whose response never ends", async () => {
    const server = await loopback((response) => response.write(opening + closing));
    expect((await ask(server.resolver.resolve(name), { ...streamed, stallTimeoutMs: 1000 })).message.text).toBe("ok");
    await expect.poll(() => server.sockets.size).toBe(0);
  });

  it.each([
    ["is reset", (response: ServerResponse) => response.write(opening, () => response.destroy())],
    ["ends with no finish", (response: ServerResponse) => response.end(opening)],
    ["ends inside an event", (response: ServerResponse) => response.end(`${opening}data: {"ty`)],
    ["is empty", (response: ServerResponse) => response.end()],
    ["never begins", (response: ServerResponse) => response.destroy()],
  ])("is broken when its stream %s", async (_, handler) => {
    const server = await loopback(handler);
    expect((await failure(ask(server.resolver.resolve(name), streamed))).fault).toBe("broken");
  });

  it("closes every connection on an abort, and opens no other", async () => {
    const server = await loopback((response) => response.write(opening));
    const controller = new AbortController();
    const request = { ...streamed, signal: controller.signal, stallTimeoutMs: Infinity };
    const calls = Array.from({ length: 30 }, () => ask(server.resolver.resolve(name), request).catch((error) => error));
    await expect.poll(() => server.requests.length).toBe(30);
    controller.abort("enough");
    expect(new Set(await Promise.all(calls))).toEqual(new Set(["enough"]));
    await expect(ask(server.resolver.resolve(name), request)).rejects.toBe("enough");
    await expect.poll(() => server.sockets.size).toBe(0);
    expect(server.connections).toBe(30);
  });

  it("refuses a reply that is declared too large, without reading it", async () => {
    const server = await loopback((response) =>
      response.writeHead(200, { "content-length": limits.responseBytes + 1 }).write("{"),
    );
    expect(await failure(ask(server.resolver.resolve(name)))).toMatchObject({
      fault: "fatal",
      message: expect.stringContaining("64 MiB"),
    });
  });

  it("refuses a stream that never stops", async () => {
    const filler = `: ${"x".repeat(2 ** 20)}\n\n`;
    const server = await loopback((response) =>
      response.on("drain", () => response.write(filler)).write(opening + filler),
    );
    expect((await failure(ask(server.resolver.resolve(name), streamed))).message).toContain("64 MiB");
    await expect.poll(() => server.sockets.size).toBe(0);
  });

  it("names the address, the cause and the setting of a server that is down", async () => {
    const server = await loopback();
    await server.stop();
    const error = await failure(ask(server.resolver.resolve(name)));
    expect(error.fault).toBe("unreachable");
    expect(error.message).toContain(`${server.url}/v1: the connection was refused`);
    expect(error.message).toMatch(/providers\.local\.baseURL|ANTHROPIC_BASE_URL/);
  });
});

describe("connections", () => {
  it("has no cap on calls in flight, uses each connection again, and frees them all", async () => {
    const waiting: (() => void)[] = [];
    const server = await loopback((response, body) => {
      waiting.push(() => send(response, completion({ content: body.messages[0].content })));
      if (waiting.length === 300) for (const answer of waiting.splice(0)) answer();
    });
    for (const length of [9000, 5000, 20_000]) {
      const texts = Array.from({ length: 300 }, (_, index) => `${index}é`.padEnd(length, `${length}`));
      const replies = await Promise.all(texts.map((text) => ask(server.model, { messages: [user(text)] })));
      expect(replies.map(({ message }) => message.text)).toEqual(texts);
    }
    expect(server.connections).toBe(300);
    await server.resolver.close();
    await expect.poll(() => server.sockets.size).toBe(0);
  });

  it("sends a body of megabytes whole and with its length, also after one was refused before its end", async () => {
    const server = await loopback();
    const messages = [user("é".repeat(8_000_000))];
    server.http.prependOnceListener("request", (_, response) => response.writeHead(413).end());
    server.handler = () => {};
    expect((await failure(ask(server.model, { messages }))).fault).toBe("overflow");

    server.handler = (response) => response.headersSent || send(response, completion({ content: "ok" }));
    expect((await ask(server.model, { messages })).message.text).toBe("ok");
    const { headers, body } = server.requests.findLast((request) => request.body) ?? {};
    expect(body.messages[0].content === "é".repeat(8_000_000)).toBe(true);
    expect(headers?.["content-length"]).toBe(String(Buffer.byteLength(JSON.stringify(body))));
  });

  it("sends nothing for a call that is aborted while it connects", async () => {
    const server = await loopback();
    await ask(server.model);
    await server.resolver.close();
    const controller = new AbortController();
    const call = ask(server.model, { signal: controller.signal });
    controller.abort("no");
    await expect(call).rejects.toBe("no");
    await ask(server.model);
    expect(server.requests).toHaveLength(2);
  });

  it("hangs up on an abort in the middle of a TLS handshake", async () => {
    const silent = createServer().listen(0, "127.0.0.1");
    await once(silent, "listening");
    const baseURL = `https://127.0.0.1:${(silent.address() as AddressInfo).port}`;
    const controller = new AbortController();
    const call = ask(resolverOf({ providers: { a: { baseURL } } }).resolve("a/m"), { signal: controller.signal });
    const [socket] = await once(silent, "connection");
    await once(socket, "data");
    controller.abort("no");
    await expect(call).rejects.toBe("no");
    // Sooner than the ten seconds after which the handshake would time out by itself.
    await expect.poll(() => socket.destroyed, { timeout: 8000 }).toBe(true);
    silent.close();
  });

  it("fails a call in flight for good when it is closed", async () => {
    const server = await loopback(() => server.resolver.close());
    expect((await failure(ask(server.model))).fault).toBe("fatal");
  });

  it("loads no HTTP client until the first call, and lets the process exit with a socket idle", async () => {
    await loopback();
    const script = `
      import { createRequire } from "node:module";
      import { ModelResolver } from "${new URL("resolver.ts", import.meta.url)}";
      const loaded = () => Object.keys(createRequire(process.cwd() + "/").cache).some((file) => file.includes("undici"));
      const model = new ModelResolver({}).resolve("openai/m");
      const before = loaded();
      const request = { messages: [{ role: "user", content: [{ type: "text", text: "Hi" }] }], tools: [], stallTimeoutMs: 600000 };
      const { message } = await model.call({ ...request, signal: new AbortController().signal });
      console.log(JSON.stringify([before, loaded(), message.text]));`;
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ["--import", "tsx", "--input-type=module", "-e", script],
      { timeout: 50_000 },
    );
    expect(JSON.parse(stdout)).toEqual([false, true, "ok"]);
  });
});

describe("with a proxy set", () => {
  const setProxy = (address: string) => {
    for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, address);
    vi.stubEnv("no_proxy", "");
  };
  // Only the proxy is ever told this name, which is reserved and belongs to no host.
  const remote = () => resolverOf({ providers: { far: { baseURL: "http://models.invalid/v1" } } }).resolve("far/m");

  it("goes through it, except to loopback", async () => {
    const [proxy, server] = [await loopback(), await loopback()];
    setProxy(proxy.url);
    await Promise.all([ask(remote()), ask(server.model)]);
    expect(proxy.requests.map(({ url }) => url)).toEqual(["http://models.invalid/v1/chat/completions"]);
    expect(server.requests).toHaveLength(1);
  });

  it("asks it for a tunnel to an https server, and shows it no key", async () => {
    const proxy = await loopback();
    setProxy(proxy.url);
    const far = { baseURL: "https://models.invalid/v1", apiKey: "private" };
    const call = failure(ask(resolverOf({ providers: { far } }).resolve("far/m")));
    const [request, socket] = await once(proxy.http, "connect");
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    expect([request.url, request.headers.authorization]).toEqual(["models.invalid:443", undefined]);
    expect(await call).toMatchObject({ fault: "unreachable", message: expect.stringContaining("403") });
  });

  it("says so when the proxy is down or malformed, and keeps its password out", async () => {
    const proxy = await loopback();
    await proxy.stop();
    setProxy(proxy.url.replace("//", "//me:hunter22@"));
    expect(await failure(ask(remote()))).toMatchObject({
      fault: "unreachable",
      message: expect.stringContaining("HTTPS_PROXY"),
    });
    setProxy("http://me:hunter22@");
    const { fault, message } = await failure(ask(remote()));
    expect([fault, message.includes("HTTPS_PROXY"), message.includes("hunter22")]).toEqual(["fatal", true, false]);
  });
});
