import type { ModelError, ModelReply, ModelRequest } from "../../core/model.ts";
import type { Complaint } from "../complaint.ts";
import { Faults } from "../faults.ts";
import { PendingCall } from "../pending-call.ts";
import { basicCredentials } from "../redact.ts";
import { Replays } from "../replays.ts";
import type { Server } from "../servers.ts";
import type { Post, Transport } from "../transport.ts";
import type { Wire } from "../wire.ts";
import type { ChatReplay } from "./assembler.ts";
import { lessonFrom } from "./dialect.ts";
import { Encoder } from "./encoder.ts";
import { Reader } from "./reader.ts";

/** A model behind a chat-completions server. */
export class ChatModel implements Wire {
  readonly name: string;
  readonly #modelId: string;
  readonly #transport: Transport;
  readonly #faults: Faults;
  readonly #target: Omit<Post, "body">;
  readonly #replays: Replays<ChatReplay>;
  #encoder: Encoder;

  constructor(name: string, modelId: string, server: Server, transport: Transport) {
    this.name = name;
    this.#modelId = modelId;
    this.#transport = transport;
    this.#faults = new Faults(name, server);
    this.#target = targetOf(server);
    this.#replays = new Replays("chat", name);
    const viaOpenRouter = name.startsWith("openrouter/") || server.url.hostname === "openrouter.ai";
    this.#encoder = new Encoder(modelId, { markCache: viaOpenRouter && modelId.includes("anthropic/") }, this.#replays);
  }

  call(request: ModelRequest): Promise<ModelReply> {
    try {
      const encoder = this.#encoder;
      const body = encoder.encode(request);
      const call = new PendingCall(this.name, request);
      const refused = (complaint: Complaint): ModelError => this.#learnFrom(complaint, encoder, request);
      const { origin, path, headers } = this.#target;
      this.#transport.post(
        { origin, path, headers, body },
        new Reader(this.name, request, call, this.#faults, refused),
      );
      return call.reply;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #learnFrom(complaint: Complaint, sentBy: Encoder, request: ModelRequest): ModelError {
    const lesson = lessonFrom(complaint, sentBy.dialect, sentBy.outputCap(request));
    const adapted =
      lesson !== undefined || this.#replays.withdrawIfBlamed(complaint.body, request.messages, sentBy.replaysVersion);
    if (adapted) this.#encoder = new Encoder(this.#modelId, { ...this.#encoder.dialect, ...lesson }, this.#replays);
    return this.#faults.complaint(complaint, adapted);
  }
}

function targetOf({ url, key, headers }: Server): Omit<Post, "body"> {
  const base = url.pathname.replace(/\/+$/, "").replace(/\/chat\/completions$/, "");
  const basic = basicCredentials(url);
  const authorization = key ? `Bearer ${key}` : basic && `Basic ${basic}`;
  return {
    origin: url.origin,
    path: `${base}/chat/completions${url.search}`,
    headers: {
      "content-type": "application/json",
      "user-agent": "legate",
      ...(authorization && { authorization }),
      ...headers,
    },
  };
}
