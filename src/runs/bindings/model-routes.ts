import { invalid } from "../../core/checks.ts";
import type { Clock } from "../../core/clock.ts";
import { identityOf } from "../../core/json.ts";
import { type LanguageModelObject, type Model, type ModelChoice, type ModelInfo, remoteIn } from "../../core/model.ts";
import { type ModelRef, unrecordedSources } from "../../core/run.ts";
import { createRoute, type RetryOptions, type Route } from "../../loop/route.ts";
import type { ChosenModel } from "../base/caller.ts";

/** Makes a `Model` of what users write for one. */
export interface ModelFactory {
  nameOf(choice: ModelChoice, provider?: string): string;
  resolve(choice: ModelChoice, provider?: string, apiKey?: string): Model;
  close(): Promise<void>;
}

export interface ModelSelection {
  /** `"provider/model-id"`, an alias or a model object. In a list, each is the fallback for those before it. */
  model?: ModelChoice | readonly ModelChoice[];
  provider?: string;
}

export interface RouteOptions extends ModelSelection {
  /** Aliases, such as `{ fast: "provider/model-id" }`. */
  models?: Record<string, ModelChoice>;
  /** Prices, windows and rate limits, by `provider/model-id` or alias. */
  modelInfo?: Record<string, ModelInfo>;
  retry?: RetryOptions;
}

function listOf(model: ModelSelection["model"]): readonly ModelChoice[] {
  return model === undefined ? [] : Array.isArray(model) ? model : [model as ModelChoice];
}

/**
 * A host's models, each with its prices, window and back-off. Two objects of one name may hold different keys, so an
 * object is only ever found again by where it came from.
 */
export class ModelRoutes {
  readonly #factory: ModelFactory;
  readonly #options: RouteOptions;
  readonly #clock: Clock;
  readonly #routes = new WeakMap<Model, Route>();
  /** The objects that the host, its aliases and its agents were given, by source. */
  readonly #configured = new Map<string, LanguageModelObject>();
  /** Those that came with a call, for as long as anything else keeps them. */
  readonly #passed = new Map<string, WeakRef<LanguageModelObject>>();
  readonly #collected = new FinalizationRegistry((source: string) => this.#passed.delete(source));

  constructor(factory: ModelFactory, options: RouteOptions, clock: Clock) {
    this.#factory = factory;
    this.#options = options;
    this.#clock = clock;
    this.introduce("host", options);
    for (const [alias, model] of Object.entries(options.models ?? {})) this.introduce(`alias:${alias}`, { model });
  }

  get aliases(): string[] {
    return Object.keys(this.#options.models ?? {});
  }

  /** Files the model objects of a part of the host's configuration, so that its runs find them after a restart. */
  introduce(owner: string, { model }: ModelSelection): void {
    for (const [index, choice] of listOf(model).entries()) {
      if (typeof choice === "string") continue;
      this.#factory.nameOf(choice);
      this.#configured.set(`${owner}:${index}`, choice);
    }
  }

  /** The models of the first selection that names any, else `inherited`, else the host's. */
  choose(
    inherited: readonly ChosenModel[] | undefined,
    ...selections: (ModelSelection | undefined)[]
  ): readonly ChosenModel[] {
    const chosen = selections.findIndex((selection) => selection?.model !== undefined);
    const provider = selections.find(
      (selection, index) => selection?.provider && (chosen < 0 || index <= chosen),
    )?.provider;
    if (chosen < 0 && provider)
      throw invalid(`provider "${provider}" was given with no model. Give its model id as \`model\`.`);
    if (chosen >= 0) return this.#describe(selections[chosen]?.model, provider);
    if (inherited) return inherited;
    const model = this.#options.model ?? process.env.LEGATE_MODEL;
    if (model) return this.#describe(model, this.#options.provider);
    throw invalid('No model is set. Give one as "provider/model-id", in the `model` option or in LEGATE_MODEL.');
  }

  /** The model that a run began with. It has a source and no object if that object is not to be had here. */
  recall(model: ModelRef): ChosenModel {
    const { name, source } = model;
    if (source === undefined) return model;
    const hasName = (object: LanguageModelObject | undefined): boolean =>
      !!object && this.#factory.nameOf(object) === name;
    if (source === unrecordedSources.object || source === unrecordedSources.objectOrName) {
      const [only, ...others] = new Set([...this.#configured.values()].filter(hasName));
      if (only && others.length === 0) return { name, source: this.#sourceOf(only), object: only };
      return !only && source === unrecordedSources.objectOrName ? { name } : { name, source };
    }
    const object = this.#configured.get(source) ?? this.#passed.get(source)?.deref();
    return { ...model, object: hasName(object) ? object : undefined };
  }

  /** Whether it is an object that came with a call, which no other process can have. */
  isPassed({ source }: ChosenModel): boolean {
    return source !== undefined && !this.#configured.has(source);
  }

  routeOf(choice: ModelChoice, apiKey?: string): Route {
    const remote = remoteIn(choice);
    const model = remote ?? this.#factory.resolve(choice, undefined, apiKey);
    let route = this.#routes.get(model);
    if (!route) {
      const { modelInfo, retry, models } = this.#options;
      const alias = this.aliases.find((name) => models?.[name] === model.name || models?.[name] === choice);
      const info = modelInfo?.[model.name] ?? (alias ? modelInfo?.[alias] : undefined);
      route = createRoute(model, remote ? { inputPrice: 0, outputPrice: 0, ...info } : info, retry, this.#clock);
      this.#routes.set(model, route);
    }
    return route;
  }

  close(): Promise<void> {
    return this.#factory.close();
  }

  #describe(model: ModelSelection["model"], provider: string | undefined): ChosenModel[] {
    return listOf(model).map((choice) => {
      const name = this.#factory.nameOf(choice, provider);
      const isAlias = typeof choice === "string" && provider === undefined && this.aliases.includes(choice);
      const target = isAlias ? this.#options.models?.[choice] : choice;
      return typeof target === "object" ? { name, source: this.#sourceOf(target), object: target } : { name };
    });
  }

  #sourceOf(object: LanguageModelObject): string {
    for (const [source, configured] of this.#configured) if (configured === object) return source;
    const source = `call:${identityOf(object)}`;
    if (!this.#passed.has(source)) {
      this.#passed.set(source, new WeakRef(object));
      this.#collected.register(object, source);
    }
    return source;
  }
}
