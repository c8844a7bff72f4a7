import type { Dispatcher } from "undici";
import { limits } from "../core/limits.ts";
import type { ModelError } from "../core/model.ts";
import type { Complaint, ResponseHeaders } from "./complaint.ts";
import { Connections } from "./connections.ts";
import type { Faults } from "./faults.ts";
import type { PendingCall } from "./pending-call.ts";

export interface Post {
  origin: string;
  path: string;
  headers: Record<string, string>;
  body: Buffer[] | string;
}

/** Takes a response as it comes. Whatever a method throws fails the call. */
export interface Receiver {
  readonly call: PendingCall;
  readonly faults: Faults;
  data(chunk: Buffer): void;
  end(): void;
  /** The error for a status other than 2xx, in place of all the above. */
  refused(complaint: Complaint): ModelError;
}

export async function openTransport(origin: string): Promise<Transport> {
  return new Transport(await Connections.to(origin));
}

/** The HTTP client under both wires, for one origin. */
export class Transport {
  readonly #connections: Connections;

  constructor(connections: Connections) {
    this.#connections = connections;
  }

  post({ origin, path, headers, body }: Post, receiver: Receiver): void {
    const connections = this.#connections;
    let connection: Dispatcher;
    try {
      connection = connections.take();
    } catch (error) {
      receiver.call.fail(receiver.faults.badProxy(error));
      return;
    }
    const content = typeof body === "string" ? body : join(body, connection);
    const length = Array.isArray(content) && { "content-length": String(lengthOf(content)) };
    connection.dispatch(
      { origin, path, method: "POST", headers: length ? { ...headers, ...length } : headers, body: content as Buffer },
      new Exchange(connections, connection, receiver),
    );
  }

  close(): Promise<void> {
    return this.#connections.close();
  }
}

const reusedBytes = { least: 4 * 1024, most: 2 * 1024 * 1024 };
const scratch = new WeakMap<Dispatcher, Buffer>();

function lengthOf(parts: Buffer[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}

/**
 * A connection's requests share one buffer, since a new one for every step of a long conversation is most of its cost.
 * A larger body stays in its parts, which many workers may share.
 */
function join(parts: Buffer[], connection: Dispatcher): Buffer | Buffer[] {
  const length = lengthOf(parts);
  if (length > reusedBytes.most) return parts;
  if (length < reusedBytes.least) return Buffer.concat(parts, length);
  let buffer = scratch.get(connection);
  if (!buffer || buffer.length < length) {
    buffer = Buffer.allocUnsafeSlow(buffer ? length * 2 : length);
    scratch.set(connection, buffer);
  }
  let offset = 0;
  for (const part of parts) {
    buffer.set(part, offset);
    offset += part.length;
  }
  return buffer.subarray(0, length);
}

const complaintBytes = 64 * 1024;

/** One request and its response. It owns its connection until the response ends or the call does. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #connections: Connections;
  readonly #receiver: Receiver;
  #connection: Dispatcher | undefined;
  #sent = false;
  #bytes = 0;
  #refusal: { status: number; headers: ResponseHeaders; chunks: Buffer[] } | undefined;

  constructor(connections: Connections, connection: Dispatcher, receiver: Receiver) {
    this.#connections = connections;
    this.#connection = connection;
    this.#receiver = receiver;
    receiver.call.onCancel(() => this.#connection && connections.drop(this.#connection));
  }

  onRequestStart(): void {
    this.#sent = true;
    this.#receiver.call.touch();
  }

  onResponseStart(_: unknown, status: number, headers: ResponseHeaders): void {
    const { call, faults } = this.#receiver;
    call.touch();
    if (status >= 300) this.#refusal = { status, headers, chunks: [] };
    else if (Number(headers["content-length"]) > limits.responseBytes) call.fail(faults.oversize());
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    const { call, faults } = this.#receiver;
    if (call.settled) return;
    call.touch();
    this.#bytes += chunk.length;
    try {
      if (this.#refusal) {
        this.#refusal.chunks.push(chunk);
        if (this.#bytes > complaintBytes) this.#finish();
      } else if (this.#bytes > limits.responseBytes) call.fail(faults.oversize());
      else this.#receiver.data(chunk);
    } catch (error) {
      call.fail(error);
    }
  }

  onResponseEnd(): void {
    if (this.#connection) this.#connections.giveBack(this.#connection);
    this.#connection = undefined;
    this.#finish();
  }

  onResponseError(_: unknown, error: Error): void {
    const { call, faults } = this.#receiver;
    if (call.settled) return;
    // A refusal stands even if its body broke off.
    if (this.#refusal) this.#finish();
    else call.cutShort(faults.network(error, this.#sent, this.#connections.proxied));
  }

  #finish(): void {
    const receiver = this.#receiver;
    if (receiver.call.settled) return;
    try {
      if (!this.#refusal) receiver.end();
      else {
        const { status, headers, chunks } = this.#refusal;
        receiver.call.fail(receiver.refused({ status, headers, body: Buffer.concat(chunks).toString() }));
      }
    } catch (error) {
      receiver.call.fail(error);
    }
  }
}
