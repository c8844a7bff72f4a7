// The scripted model's server. Each sample gets one, in a process of its own.
import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { serve } from "../child.ts";
import type { Delegation } from "../contenders/index.ts";
import { clockMs } from "../metrics.ts";
import { noWork, type Work } from "../work.ts";
import type { Workload } from "../workloads.ts";
import { anthropic } from "./anthropic.ts";
import { chatCompletions } from "./chat-completions.ts";
import { mustWait, read, replyTo } from "./script.ts";

// Node makes an error for each request that is dropped. With stack traces, a cancel would time this server.
Error.stackTraceLimit = 0;

let workload: Workload;
let delegation: Delegation;
let work = noWork();
let serial = 0;
let open = 0;
let lastClosedAt = 0;
const bodies: string[] = [];
const changes = new EventEmitter();

function accept(request: IncomingMessage, response: ServerResponse): void {
  const chunks: Buffer[] = [];
  request.on("data", (chunk: Buffer) => chunks.push(chunk));
  request.on("end", () => answer(Buffer.concat(chunks), request.url ?? "", response));
}

function answer(body: Buffer, path: string, response: ServerResponse): void {
  const { job, kind } = workload;
  const request = read(body);
  if (mustWait(request, job, delegation)) work.waits++;
  else {
    work.requests++;
    work.streamedRequests += Number(request.streamed);
    work.toolResultsSeen += request.pages;
    work.answersSeen += request.answers;
  }
  work.requestBytes += body.length;
  track(response);
  if (kind === "tokens") bodies.push(body.toString());
  if (kind === "cancel" && request.fromWorker) return;

  const wire = path.endsWith("/messages") ? anthropic : chatCompletions;
  const reply = replyTo(request, ++serial, job, delegation);
  const id = `reply_${serial}`;
  const send = request.streamed
    ? (): void => sendEvents(response, wire.events(reply, id))
    : (): void => sendWhole(response, wire.whole(reply, id));
  if (job.latencyMs) setTimeout(send, job.latencyMs);
  else send();
}

function track(response: ServerResponse): void {
  work.mostOpen = Math.max(work.mostOpen, ++open);
  changes.emit("open");
  response.on("close", () => {
    open--;
    lastClosedAt = clockMs();
    changes.emit("open");
  });
}

function sendWhole(response: ServerResponse, json: string): void {
  work.responseBytes += json.length;
  response.writeHead(200, { "content-type": "application/json", "content-length": json.length }).end(json);
}

/** Each event is an HTTP chunk of its own, as providers send them. */
function sendEvents(response: ServerResponse, events: string[]): void {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) work.responseBytes += event.length;
  if (!workload.job.paceMs) {
    for (const event of events) response.write(event);
    response.end();
    return;
  }
  const timer = setInterval(() => {
    if (events.length > 1) response.write(events.shift());
    else {
      clearInterval(timer);
      response.end(events[0]);
    }
  }, workload.job.paceMs);
}

async function untilOpen(count: number): Promise<void> {
  while (open !== count) await once(changes, "open");
}

const methods = {
  async listen(toServe: Workload, toCall: Delegation): Promise<{ baseURL: string; certificate?: string }> {
    workload = toServe;
    delegation = toCall;
    const tls = workload.job.tls ? await (await import("./certificate.ts")).loopbackCertificate() : undefined;
    const server = tls ? createTlsServer(tls, accept) : createServer(accept);
    // A busy contender must not lose its connections to the server's impatience.
    Object.assign(server, { keepAliveTimeout: 600_000, headersTimeout: 0, requestTimeout: 0 });
    server.on("connection", () => work.connections++);
    await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 16_384 }), "listening");
    const { port } = server.address() as AddressInfo;
    return { baseURL: `${tls ? "https" : "http"}://127.0.0.1:${port}/v1`, certificate: tls?.cert };
  },

  /** The counters since the last call. */
  takeWork(): Work {
    const taken = work;
    work = noWork();
    return taken;
  },

  untilOpen,

  async lastClose(): Promise<number> {
    await untilOpen(0);
    return lastClosedAt;
  },

  busyMs: (): number => performance.eventLoopUtilization().active,
  bodies: (): string[] => bodies,
};

export type ServerMethods = typeof methods;
serve(methods);
