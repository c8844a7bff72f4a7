import { invalid } from "../../core/checks.ts";
import type { Clock } from "../../core/clock.ts";
import type { Model, ModelChoice, ModelInfo } from "../../core/model.ts";
import { Gate } from "../../loop/gate.ts";
import type { RetryOptions, Route } from "../../loop/route.ts";

export interface Resolver {
  resolve(choice: ModelChoice, provider?: string): Model;
  named(name: string): Model;
  close(): Promise<void>;
}

export interface ModelSelection {
  model?: ModelChoice;
  provider?: string;
}

export interface RouteOptions extends ModelSelection {
  models?: Record<string, ModelChoice>;
  modelInfo?: Record<string, ModelInfo>;
  retry?: RetryOptions;
}

/** A host's models, each with its prices, window and back-off. */
export class Routes {
  readonly #resolver: Resolver;
  readonly #options: RouteOptions;
  readonly #clock: Clock;
  readonly #routes = new WeakMap<Model, Route>();

  constructor(resolver: Resolver, options: RouteOptions, clock: Clock) {
    this.#resolver = resolver;
    this.#options = options;
    this.#clock = clock;
    this.introduce(options);
  }

  get aliases(): string[] {
    return Object.keys(this.#options.models ?? {});
  }

  /** Makes a model object known by its name, so that a recovered run finds it. */
  introduce({ model }: ModelSelection): void {
    if (typeof model === "object") this.#resolver.resolve(model);
  }

  /** The model of the first selection that names one, else `inherited`, else the host's. */
  choose(inherited: Route | undefined, ...selections: (ModelSelection | undefined)[]): Route {
    const chosen = selections.findIndex((selection) => selection?.model !== undefined);
    const provider = selections.find(
      (selection, index) => selection?.provider && (chosen < 0 || index <= chosen),
    )?.provider;
    if (chosen < 0 && provider)
      throw invalid(`provider "${provider}" was given with no model. Give its model id as \`model\`.`);
    if (chosen >= 0) return this.#resolve(selections[chosen]?.model as ModelChoice, provider);
    if (inherited) return inherited;
    const model = this.#options.model ?? process.env.LEGATE_MODEL;
    if (model) return this.#resolve(model, this.#options.provider);
    throw invalid('No model is set. Give one as "provider/model-id", in the `model` option or in LEGATE_MODEL.');
  }

  named(name: string): Route {
    return this.#routeOf(this.#resolver.named(name));
  }

  close(): Promise<void> {
    return this.#resolver.close();
  }

  #resolve(choice: ModelChoice, provider: string | undefined): Route {
    const target =
      typeof choice === "string" && this.aliases.includes(choice) ? this.#options.models?.[choice] : choice;
    const route = this.#routeOf(this.#resolver.resolve(choice, provider));
    route.local ||= typeof target === "object";
    return route;
  }

  #routeOf(model: Model): Route {
    let route = this.#routes.get(model);
    if (!route) {
      const { modelInfo, retry, models } = this.#options;
      const alias = this.aliases.find((name) => models?.[name] === model.name);
      route = {
        model,
        local: false,
        info: modelInfo?.[model.name] ?? (alias ? modelInfo?.[alias] : undefined) ?? {},
        gate: new Gate(this.#clock),
        retry: { maxRetries: retry?.maxRetries ?? 4, baseDelayMs: retry?.baseDelayMs ?? 250 },
      };
      this.#routes.set(model, route);
    }
    return route;
  }
}
