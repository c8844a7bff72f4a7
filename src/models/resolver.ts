import { invalid } from "../core/checks.ts";
import type { LegateError } from "../core/errors.ts";
import type {
  LanguageModelObject,
  Model,
  ModelChoice,
  ModelReply,
  ModelRequest,
  ProviderOptions,
} from "../core/model.ts";
import { builtInProviders, builtInServer, configuredServer, type Server } from "./servers.ts";
import type { Transport } from "./transport.ts";

export interface ResolverOptions {
  providers?: Record<string, ProviderOptions> | undefined;
  aliases?: Record<string, ModelChoice> | undefined;
}

/** Turns what users write for `model` into a `Model`. What a model needs is loaded by its first call. */
export class ModelResolver {
  readonly #servers = new Map<string, Server>();
  readonly #aliases: Map<string, ModelChoice>;
  readonly #byName = new Map<string, Model>();
  readonly #byObject = new WeakMap<LanguageModelObject, Model>();
  readonly #latestObjects = new Map<string, Model>();
  readonly #transports = new Map<string, Promise<Transport>>();

  constructor(options: ResolverOptions = {}) {
    for (const [name, provider] of entriesOf(options.providers, "providers", '{ local: { baseURL: "http://…/v1" } }')) {
      this.#servers.set(name, configuredServer(name, provider));
    }
    this.#aliases = new Map(entriesOf(options.aliases, "models", '{ fast: "provider/model-id" }'));
    for (const [alias, choice] of this.#aliases) {
      if (typeof choice !== "string") this.#fromObject(choice, `models.${alias}`);
      else if (!choice.includes("/")) {
        throw invalid(`models.${alias} is "${choice}", which names no provider. Write it as "provider/model-id".`);
      }
    }
  }

  /** With a separate `provider`, `choice` is the whole model id, slashes and all. */
  resolve(choice: ModelChoice, provider?: string): Model {
    if (provider !== undefined) {
      if (typeof choice !== "string")
        throw invalid("`provider` goes with a model id. Give one as `model`, or leave it out.");
      if (typeof provider !== "string" || provider.includes("/")) throw this.#unknownProvider(provider);
      return this.#fromName(`${provider}/${choice}`);
    }
    const target = typeof choice === "string" ? (this.#aliases.get(choice) ?? choice) : choice;
    return typeof target === "string" ? this.#fromName(target) : this.#fromObject(target, "model");
  }

  /** The model for a `Model.name` that came back from the store. */
  named(name: string): Model {
    return this.#latestObjects.get(name) ?? this.resolve(name);
  }

  /** Closes every connection. Calls still in flight on them fail. */
  async close(): Promise<void> {
    await Promise.all([...this.#transports.values()].map(async (transport) => (await transport).close()));
  }

  #fromName(written: string): Model {
    const known = this.#byName.get(written);
    if (known) return known;

    const slash = written.indexOf("/");
    if (slash < 0) {
      const aliases = this.#aliases.size > 0 ? `, or use an alias (${[...this.#aliases.keys()].join(", ")})` : "";
      throw invalid(
        `The model "${written}" names no provider. Write it as "provider/model-id"${aliases}. ${this.#listProviders()}`,
      );
    }
    const provider = written.slice(0, slash).trim();
    const modelId = written.slice(slash + 1).trim();
    if (!modelId) throw invalid(`The model "${written}" has no model id. Write it as "provider/model-id".`);
    const name = `${provider}/${modelId}`;
    if (name !== written) return this.#fromName(name);

    const server = this.#servers.get(provider) ?? builtInServer(provider);
    if (!server) throw this.#unknownProvider(provider);
    const model = new LazyModel(name, () => this.#load(name, modelId, server));
    this.#byName.set(name, model);
    return model;
  }

  #fromObject(object: LanguageModelObject, option: string): Model {
    let model = this.#byObject.get(object);
    if (!model) {
      checkModelObject(object, option);
      const name = `${object.provider.split(".")[0]}/${object.modelId}`;
      model = new LazyModel(name, async () => new (await import("./bridge/model.ts")).BridgedModel(name, object));
      this.#byObject.set(object, model);
    }
    this.#latestObjects.set(model.name, model);
    return model;
  }

  async #load(name: string, modelId: string, server: Server): Promise<Model> {
    const { origin } = server.url;
    const opening =
      this.#transports.get(origin) ?? import("./transport.ts").then((module) => module.openTransport(origin));
    this.#transports.set(origin, opening);
    const transport = await opening;
    if (server.api === "chat") return new (await import("./chat/model.ts")).ChatModel(name, modelId, server, transport);
    return (await import("./bridge/providers.ts")).providerModel(name, modelId, server, transport);
  }

  #unknownProvider(provider: string): LegateError {
    return invalid(
      `There is no provider "${provider}". ${this.#listProviders()} Add any other chat-completions server to the \`providers\` option, or set OPENAI_BASE_URL to it and use "openai/model-id".`,
    );
  }

  #listProviders(): string {
    return `The providers are ${[...new Set([...this.#servers.keys(), ...builtInProviders])].join(", ")}.`;
  }
}

class LazyModel implements Model {
  readonly name: string;
  readonly #load: () => Promise<Model>;
  #loading: Promise<Model> | undefined;
  #loaded: Model | undefined;

  constructor(name: string, load: () => Promise<Model>) {
    this.name = name;
    this.#load = load;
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

function checkModelObject(object: Partial<LanguageModelObject> | null | undefined, option: string): void {
  const version: unknown = object?.specificationVersion;
  if (
    typeof object?.doGenerate !== "function" ||
    typeof object.doStream !== "function" ||
    typeof object.provider !== "string" ||
    typeof object.modelId !== "string"
  ) {
    throw invalid(`\`${option}\` must be "provider/model-id" or an AI SDK language model, such as openai("model-id").`);
  }
  if (version !== "v3" && version !== "v4") {
    throw invalid(
      `\`${option}\` is an AI SDK model of specification ${String(version)}. Use a release of its provider package that implements v3 or v4.`,
    );
  }
}

function entriesOf<Value>(
  record: Record<string, Value> | undefined,
  option: string,
  example: string,
): [string, Value][] {
  if (record === undefined) return [];
  if (Object.prototype.toString.call(record) !== "[object Object]") {
    throw invalid(`\`${option}\` must be an object, such as ${example}.`);
  }
  return Object.entries(record);
}
