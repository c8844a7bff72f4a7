import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { Chat } from "@ai-sdk/react";
import { serve } from "@hono/node-server";
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
  validateUIMessages,
} from "ai";
import { createHandler, type Handler, type HandlerOptions } from "legate/server";
import type { Script } from "legate/testing";
import { onTestFinished } from "vitest";
import { type SetUpOptions, setUp } from "../support/fixture.ts";

/** Serves on loopback until the test ends. `hangUp` drops every connection. */
export async function listen(handler: Handler) {
  const server = serve({ fetch: handler, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false }) as Server;
  await once(server, "listening");
  const hangUp = () => server.closeAllConnections();
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, hangUp };
}

/** A named host behind the handler. A request's account is its `x-account` header. */
export async function serving(script?: Script, options: SetUpOptions = {}, more: Partial<HandlerOptions> = {}) {
  const made = await setUp(script, { name: "app", approvals: "queue", ...options });
  const errors: unknown[] = [];
  const handlerOptions: HandlerOptions = {
    authorize: (request) => ({ account: request.headers.get("x-account") ?? "" }),
    onError: (error) => errors.push(error),
    ...more,
  };
  let { host } = made;
  let handler = createHandler(host, handlerOptions);
  const { url, hangUp } = await listen((request) => handler(request));

  const request = (path: string, body?: unknown, account = "acme") =>
    fetch(url + path, {
      headers: { "x-account": account, "content-type": "application/json" },
      ...(body !== undefined && { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) }),
    });

  async function history(id = "1", account = "acme") {
    const response = await request(`/chat/${id}`, undefined, account);
    return response.ok ? validateUIMessages({ messages: await response.json() }) : [];
  }

  /** What `useChat` holds, after a page load. */
  async function open(id = "1", account = "acme") {
    return new Chat({
      id,
      messages: await history(id, account),
      transport: new DefaultChatTransport({ api: `${url}/chat`, headers: { "x-account": account } }),
      sendAutomaticallyWhen: (chat) =>
        lastAssistantMessageIsCompleteWithApprovalResponses(chat) || lastAssistantMessageIsCompleteWithToolCalls(chat),
    });
  }

  async function restart() {
    await host.dispose();
    host = await made.newHost();
    handler = createHandler(host, handlerOptions);
    return host;
  }

  return { ...made, url, errors, handler, request, history, open, restart, hangUp };
}

/** A line for each part of a message. */
export function lines(message: UIMessage | undefined): string[] {
  return (message?.parts ?? []).flatMap((part) => {
    if (part.type === "step-start") return [];
    if (part.type === "text") return part.providerMetadata?.legate?.discarded ? `discarded: ${part.text}` : part.text;
    if (part.type === "reasoning") return `reasoning: ${part.text}`;
    if ("data" in part) return `${Object(part.data).agentId}: ${Object(part.data).status}`;
    return "state" in part ? `${part.type}: ${part.state}` : part.type;
  });
}

export const said = (id: string, text: string) => ({ id, role: "user", parts: [{ type: "text", text }] });
