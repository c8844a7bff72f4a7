import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { callText } from "./apis/api.ts";
import { apis } from "./apis/index.ts";
import { type Block, PromptCache, type Tokens, tokensIn } from "./cache.ts";
import type { Job } from "./job.ts";
import { ScriptedModel } from "./model.ts";

const firstByteMs = 150;
const lastByteMs = 600;

export interface Billed {
  blocks: Block[];
  tokens: Tokens;
  arrivedMs: number;
}

/** A simulated provider on loopback, with an empty cache. It answers one job, and bills each request. */
export async function startBillingServer(job: Job) {
  const api = apis[job.api];
  const [cache, model] = [new PromptCache(api.rules), new ScriptedModel(job)];
  const requests: Billed[] = [];
  const refusals: string[] = [];

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = (await json(request)) as { stream?: boolean };
    const streams = body.stream || request.url?.includes("streamGenerateContent");
    const blocks = api.blocksOf(body as never);
    const reply = model.reply(blocks);
    const { input, publish } = cache.bill(blocks);
    const texts = "text" in reply ? [reply.text] : reply.calls.map(({ name, input }) => callText(name, input));
    const tokens = { ...input, output: texts.reduce((sum, text) => sum + tokensIn(text), 0) };
    const id = `reply_${requests.push({ blocks, tokens, arrivedMs: performance.now() })}`;
    const [first, ...rest] = streams
      ? api.events(reply, id, tokens)
      : ["", JSON.stringify(api.whole(reply, id, tokens))];

    await sleep(firstByteMs);
    publish();
    response.setHeader("content-type", streams ? "text/event-stream" : "application/json");
    if (streams) response.write(first);
    await sleep(lastByteMs - firstByteMs);
    response.end(rest.join(""));
  }

  const server = createServer((request, response) =>
    answer(request, response).catch(({ message }: Error) => {
      refusals.push(message);
      response.writeHead(400, { "content-type": "application/json" });
      response.end(JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }));
    }),
  );
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  server.unref();
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const close = (): void => void server.close().closeAllConnections();
  return { baseURL, model, requests, refusals, close };
}
