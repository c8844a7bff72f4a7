import type { ModelError, ModelReply } from "../../core/model.ts";
import type { Complaint } from "../complaint.ts";
import { Faults } from "../faults.ts";
import { imagesAndPdfs } from "../files.ts";
import { basePathOf, headersOf, type Server } from "../servers.ts";
import type { Post, Transport } from "../transport.ts";
import type { Wire, WireRequest } from "../wire.ts";
import { dialectChangeFor } from "./dialect.ts";
import { Encoder } from "./encoder.ts";
import { Reader, type ReadersShared } from "./reader.ts";

/** A model behind a chat-completions server. */
export class ChatWire implements Wire {
  readonly kind = "chat";
  readonly files = { types: imagesAndPdfs, inResults: false };
  readonly #shared: ReadersShared;
  readonly #transport: Transport;
  readonly #target: Omit<Post, "body">;
  #encoder: Encoder;

  constructor(name: string, server: Server, transport: Transport) {
    this.#shared = { model: name, faults: new Faults(name, server), givesFinish: {} };
    this.#transport = transport;
    this.#target = targetOf(server);
    this.#encoder = new Encoder(name, {});
  }

  call(request: WireRequest): Promise<ModelReply> {
    const encoder = this.#encoder;
    const streamed = request.stream === true || request.onResponseStart !== undefined;
    const body = encoder.encode(request, streamed);
    const refused = (complaint: Complaint): ModelError => this.#learnFrom(complaint, encoder, request);
    const reader = new Reader(this.#shared, request, streamed, refused);
    const { origin, path, headers } = this.#target;
    this.#transport.post({ origin, path, headers, body }, reader);
    return reader.call.reply;
  }

  #learnFrom(complaint: Complaint, sentBy: Encoder, request: WireRequest): ModelError {
    const { model, faults } = this.#shared;
    const change = dialectChangeFor(complaint, sentBy.dialect, request.reasoning);
    if (change) this.#encoder = new Encoder(model, { ...this.#encoder.dialect, ...change });
    return faults.complaint(complaint, change !== undefined);
  }
}

function targetOf(server: Server): Omit<Post, "body"> {
  const { origin, search } = server.url;
  const headers = { "content-type": "application/json", "user-agent": "legate", ...headersOf(server) };
  return { origin, path: `${basePathOf(server)}/chat/completions${search}`, headers };
}
