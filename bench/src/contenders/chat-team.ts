import type { Team } from "./team.ts";

/** Posts one message to each of many new chats at once, as `useChat` does, and reads their streams to the end. */
export function chatTeam(chats: number, route: (request: Request) => Promise<Response>): Team {
  let serial = 0;
  return async (_signal, onText) => {
    async function chat(): Promise<void> {
      const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Report on the port." }] }];
      const body = JSON.stringify({ id: `chat-${serial++}`, messages });
      const headers = { "content-type": "application/json" };
      const response = await route(new Request("http://127.0.0.1/chat", { method: "POST", headers, body }));
      for (const [, delta = ""] of (await response.text()).matchAll(/"delta":"([^"]*)"/g)) onText(delta);
    }
    await Promise.all(Array.from({ length: chats }, chat));
    return "";
  };
}
