import { fingerprintOf } from "../core/json.ts";
import type { Model, ModelReply, ModelRequest, ModelTraits } from "../core/model.ts";
import type { Server } from "./servers.ts";
import { traitsOf } from "./traits.ts";
import type { WireModel } from "./wire-model.ts";

/** A model that loads what it needs on its first call. */
export class LazyModel implements Model {
  readonly name: string;
  readonly traits: ModelTraits;
  readonly address: string | undefined;
  readonly #server: Server | undefined;
  readonly #load: () => Promise<WireModel>;
  #keyId: string | undefined;
  #loading: Promise<WireModel> | undefined;
  #loaded: WireModel | undefined;

  constructor(name: string, load: () => Promise<WireModel>, server?: Server) {
    this.name = name;
    this.traits = traitsOf(name, server?.api);
    this.address = server && server.url.origin + server.url.pathname;
    this.#server = server;
    this.#load = load;
  }

  get keyId(): string | undefined {
    const server = this.#server;
    this.#keyId ??= server && fingerprintOf(server.url.href, server.key, server.headers);
    return this.#keyId;
  }

  call(request: ModelRequest): Promise<ModelReply> {
    return this.#loaded ? this.#loaded.call(request) : this.#loadAndCall(request);
  }

  async #loadAndCall(request: ModelRequest): Promise<ModelReply> {
    this.#loading ??= this.#load();
    this.#loaded = await this.#loading;
    return this.#loaded.call(request);
  }
}
