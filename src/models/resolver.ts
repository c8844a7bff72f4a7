import { invalid } from "../core/checks.ts";
import type { LegateError } from "../core/errors.ts";
import { setNewest } from "../core/keep-newest.ts";
import type { LanguageModelObject, Model, ModelChoice, ProviderOptions } from "../core/model.ts";
import { LazyModel } from "./lazy-model.ts";
import { builtInProviders, builtInServer, configuredServer, type Server, withKey } from "./servers.ts";
import type { Transport } from "./transport.ts";
import type { WireModel } from "./wire-model.ts";

/** How many models with a caller's own key are kept. One that is dropped forgets only what it had learnt. */
const keptKeyedModels = 1_000;

export interface ResolverOptions {
  providers?: Record<string, ProviderOptions> | undefined;
  aliases?: Record<string, ModelChoice> | undefined;
}

/** Turns what users write for `model` into a `Model`. What a model needs is loaded by its first call. */
export class ModelResolver {
  readonly #servers = new Map<string, Server>();
  readonly #aliases: Map<string, ModelChoice>;
  readonly #byName = new Map<string, Model>();
  /** In order of use, with the latest last. */
  readonly #byNameAndKey = new Map<string, Model>();
  readonly #byObject = new WeakMap<LanguageModelObject, Model>();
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

  /** The `provider/model-id` of a choice. With a separate `provider`, `choice` is the whole model id, slashes and all. */
  nameOf(choice: ModelChoice, provider?: string): string {
    const target = this.#targetOf(choice, provider);
    return typeof target === "string" ? this.#canonical(target) : this.#fromObject(target, "model").name;
  }

  /** With `apiKey`, the model uses that key and never the provider's own. */
  resolve(choice: ModelChoice, provider?: string, apiKey?: string): Model {
    const target = this.#targetOf(choice, provider);
    if (typeof target === "string") return apiKey === undefined ? this.#fromName(target) : this.#keyed(target, apiKey);
    const model = this.#fromObject(target, "model");
    if (apiKey === undefined) return model;
    throw invalid(`${model.name} is a model object, which has a key of its own. Give an object in place of an apiKey.`);
  }

  /** Closes every connection. Calls still in flight on them fail. */
  async close(): Promise<void> {
    await Promise.all([...this.#transports.values()].map(async (transport) => (await transport).close()));
  }

  #targetOf(choice: ModelChoice, provider: string | undefined): ModelChoice {
    if (provider === undefined) return typeof choice === "string" ? (this.#aliases.get(choice) ?? choice) : choice;
    if (typeof choice !== "string") {
      throw invalid("`provider` goes with a model id. Give one as `model`, or leave it out.");
    }
    if (typeof provider !== "string" || provider.includes("/")) throw this.#unknownProvider(provider);
    return `${provider}/${choice}`;
  }

  #canonical(written: string): string {
    if (this.#byName.has(written)) return written;
    const slash = written.indexOf("/");
    if (slash < 0) {
      const aliases = this.#aliases.size > 0 ? `, or use an alias (${[...this.#aliases.keys()].join(", ")})` : "";
      throw invalid(
        `The model "${written}" names no provider. Write it as "provider/model-id"${aliases}. ${this.#listProviders()}`,
      );
    }
    const modelId = written.slice(slash + 1).trim();
    if (!modelId) throw invalid(`The model "${written}" has no model id. Write it as "provider/model-id".`);
    return `${written.slice(0, slash).trim()}/${modelId}`;
  }

  #fromName(written: string): Model {
    const name = this.#canonical(written);
    const model = this.#byName.get(name) ?? this.#create(name, undefined);
    this.#byName.set(name, model);
    return model;
  }

  #keyed(written: string, apiKey: string): Model {
    const name = this.#canonical(written);
    const models = this.#byNameAndKey;
    const id = JSON.stringify([name, apiKey]);
    const model = models.get(id) ?? this.#create(name, apiKey);
    setNewest(models, id, model, keptKeyedModels);
    return model;
  }

  #create(name: string, apiKey: string | undefined): Model {
    const provider = name.slice(0, name.indexOf("/"));
    const found = this.#servers.get(provider) ?? builtInServer(provider, apiKey !== undefined);
    if (!found) throw this.#unknownProvider(provider);
    const server = apiKey === undefined ? found : withKey(found, apiKey);
    return new LazyModel(name, () => this.#load(name, server), server);
  }

  #fromObject(object: LanguageModelObject, option: string): Model {
    let model = this.#byObject.get(object);
    if (!model) {
      checkModelObject(object, option);
      const name = `${object.provider.split(".")[0]}/${object.modelId}`;
      model = new LazyModel(name, async () => (await import("./open-model.ts")).openObject(name, object));
      this.#byObject.set(object, model);
    }
    return model;
  }

  async #load(name: string, server: Server): Promise<WireModel> {
    const { origin } = server.url;
    const opening =
      this.#transports.get(origin) ?? import("./transport.ts").then((module) => module.openTransport(origin));
    this.#transports.set(origin, opening);
    const [{ openServer }, transport] = await Promise.all([import("./open-model.ts"), opening]);
    return openServer(name, server, transport);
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
