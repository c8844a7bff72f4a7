import { invalid, is } from "../../core/checks.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import { remoteIn } from "../../core/model.ts";
import type { Lineage, RunSpec } from "../../core/run.ts";
import type { CompiledSchema } from "../../core/schema.ts";
import { hasPrice } from "../../loop/pricing.ts";
import { lookUp, type Route } from "../../loop/route.ts";
import { compileSchema } from "../../schemas/compile.ts";
import { awaitedAgents, needsPrice } from "../../store/needs.ts";
import { outsideAnyCall } from "../base/call-frames.ts";
import type { ChosenModel, ContextValues } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";
import { unlessCutOff } from "../base/until.ts";
import type { Catalog } from "./catalog.ts";
import type { ModelRoutes } from "./model-routes.ts";
import type { ResolverRequest, Resolvers } from "./resolvers.ts";
import { HostContext } from "./stored-context.ts";
import type { Toolbox } from "./toolbox.ts";

/** How long this process holds what a call was given, for a run that may go on and has no handle that says until when. */
export const keptMs = 600_000;
const mostSpare = 1000;

/** What the application gave a run and the store cannot hold. */
export interface OwnValues {
  models: readonly ChosenModel[];
  context: ContextValues;
  /** Absent after a restart, if only the run's own call had it and its stored form checks less. */
  extractionSchema?: CompiledSchema;
}

/** The live objects behind a run's spec. */
export interface Bindings extends OwnValues {
  route: Route;
  fallbacks: readonly Route[];
  resolved: Record<string, unknown> | undefined;
  /** Its spec's, less whatever this release has taken away. */
  lineage: Lineage;
  toolbox: Toolbox;
}

/** A key that the resolver once gave and gives no more. The host's own value must not take its place. */
export function unresolved(keys: readonly string[] | undefined, { resolved }: Bindings): string | undefined {
  return keys?.find((key) => resolved?.[key] === undefined);
}

/** A run cannot go on here without something that it began with. It waits until a host has that. */
export class Lacking extends LegateError {
  readonly lacks: string;

  constructor(runId: string, lacks: string) {
    super("not-found", `Run ${runId} needs ${lacks}, which this host lacks.`, { runId });
    this.lacks = lacks;
  }
}

/** Gives each run the model, key and live values that it began with, or that the resolvers give, and never any others. */
export class Binder {
  readonly catalog: Catalog;
  readonly routes: ModelRoutes;
  hostContext: HostContext = new HostContext();
  readonly #node: HostNode;
  readonly #resolvers: Resolvers;
  readonly #kept = new Map<string, { own: OwnValues; cancelTimer(): void }>();
  readonly #spare = new Set<string>();

  constructor(node: HostNode, catalog: Catalog, routes: ModelRoutes, resolvers: Resolvers) {
    this.#node = node;
    this.catalog = catalog;
    this.routes = routes;
    this.#resolvers = resolvers;
  }

  async bind(lineage: Lineage, own: OwnValues): Promise<Bindings> {
    const request = { account: lineage.account, sessionId: lineage.rootSession, context: own.context.values };
    const resolved = this.#resolvers.resolveContext && (await this.resolveContext(request));
    const routes: Route[] = [];
    const models: ChosenModel[] = [];
    for (const model of own.models) {
      const given = this.#resolvers.resolveModel && (await this.#resolveModel(model, request));
      if (!given && (model.resolved || (model.source && !model.object)))
        throw invalid(
          `The model ${model.name} had a key or an object of its own. Give it again, or through resolveModel.`,
        );
      const route = given ?? this.routes.routeOf(model.object ?? model.name);
      const lookingUp = lookUp(route);
      if (lookingUp) await lookingUp;
      if (lineage.costBound && !hasPrice(route))
        throw invalid(
          `maxCostUsd needs a price for ${route.model.name}. Give its inputPrice and outputPrice in the host's modelInfo.`,
        );
      routes.push(route);
      models.push(given ? { ...model, resolved: true } : model);
    }
    const [route, ...fallbacks] = routes as [Route, ...Route[]];
    return { ...own, models, route, fallbacks, resolved, lineage, toolbox: await this.catalog.toolbox(lineage) };
  }

  /** Binds a run that is taken up again, or throws `Lacking`. */
  async rebind(runId: string, spec: RunSpec): Promise<Bindings> {
    const { agentKey, extraction, liveKeys = [], resolvedKeys } = spec;
    const definition = agentKey === undefined ? undefined : this.catalog.agents.get(agentKey);
    if (agentKey !== undefined && !definition) throw new Lacking(runId, `the agent "${spec.agentId}"`);
    const kept = this.#kept.get(runId)?.own;
    const schema = definition?.extraction?.schema ?? (extraction?.exact ? extraction.schema : undefined);
    let bindings: Bindings;
    try {
      const own = {
        models: kept?.models ?? spec.models.map((model) => this.routes.recall(model)),
        context: kept?.context ?? this.#storedContext(spec),
        extractionSchema: kept?.extractionSchema ?? (schema && (await compileSchema(schema))),
      };
      bindings = await this.bind(this.catalog.narrow(spec), own);
    } catch (error) {
      throw new Lacking(runId, `the model ${spec.model} or its settings (${messageOf(error)})`);
    }
    const values = { ...bindings.context.values, ...bindings.resolved };
    const key = liveKeys.find((name) => values[name] === undefined) ?? unresolved(resolvedKeys, bindings);
    if (key) {
      const mend = spec.hostContext?.keys.includes(key) ? "setToolContext, with the same other values, or " : "";
      throw new Lacking(
        runId,
        `the tool context value "${key}", which could not be stored (give it through ${mend}resolveContext)`,
      );
    }
    const { place } = spec;
    if (place && !this.catalog.lifecycles.some((lifecycle) => lifecycle.place?.("worktree") === place))
      throw new Lacking(runId, `its files, which are in another checkout (${place})`);
    const { store, host } = this.#node;
    if (
      spec.account !== undefined &&
      !hasPrice(bindings.route) &&
      (await store.read(needsPrice, host, spec.account, runId))
    )
      throw new Lacking(runId, `a price for ${spec.model} (its account has a maxCostUsd, so give one in modelInfo)`);
    // If it went on without the agent's tool, it would cancel that agent's worker.
    const gone = spec.tools.filter((name) => !this.catalog.get(name));
    const awaited = gone.length > 0 && (await store.read(awaitedAgents, runId)).find((id) => gone.includes(id));
    if (awaited) throw new Lacking(runId, `the agent "${awaited}"`);
    return bindings;
  }

  /** What this host would have to be given to execute the run, if anything. */
  lacks(runId: string, spec: RunSpec): Promise<Lacking | undefined> {
    return this.rebind(runId, spec).then(
      () => undefined,
      (error: Lacking) => error,
    );
  }

  async resolveContext(request: ResolverRequest): Promise<Record<string, unknown> | undefined> {
    const values = await this.#ask(() => this.#resolvers.resolveContext?.(request));
    if (values !== undefined) is.object(values, "What resolveContext gave");
    return values;
  }

  /** Whether binding runs the application's code, which may take any time. */
  get hasResolvers(): boolean {
    return !!(this.#resolvers.resolveModel ?? this.#resolvers.resolveContext);
  }

  /** Holds on to what a run that may go on was given, in place of whatever was held for it. */
  keep(runId: string, own: OwnValues | undefined, forMs = 0): void {
    this.#kept.get(runId)?.cancelTimer();
    this.#kept.delete(runId);
    this.#spare.delete(runId);
    if (own) this.#kept.set(runId, { own, cancelTimer: this.#node.clock.after(forMs, () => this.#kept.delete(runId)) });
  }

  /** The same for a run that has ended, in case it is followed up. Only the latest are kept, since a batch may have millions. */
  keepSpare(runId: string, own: OwnValues | undefined, forMs: number): void {
    this.keep(runId, own, forMs);
    if (own) this.#spare.add(runId);
    if (this.#spare.size > mostSpare) this.keep(this.#spare.values().next().value as string, undefined);
  }

  forgetAll(): void {
    for (const runId of this.#kept.keys()) this.keep(runId, undefined);
  }

  #ask<Answer>(ask: () => Answer): Promise<Awaited<Answer>> {
    return unlessCutOff(
      { node: this.#node },
      outsideAnyCall(async (): Promise<Awaited<Answer>> => await ask()),
    );
  }

  #storedContext(spec: RunSpec): ContextValues {
    const { values, fromHost } = this.hostContext.valuesFor(spec, this.#node.id);
    return { values: { ...values, ...spec.context }, fromHost };
  }

  /** An object that came with the run's own call is the application's latest word, so the resolver is not asked. */
  async #resolveModel(model: ChosenModel, request: ResolverRequest): Promise<Route | undefined> {
    if (model.object && (this.routes.isPassed(model) || remoteIn(model.object))) return undefined;
    const given = await this.#ask(() => this.#resolvers.resolveModel?.({ name: model.name, ...request }));
    if (given === undefined) return undefined;
    if (typeof given === "object" && given !== null && "doGenerate" in given) return this.routes.routeOf(given);
    // A key that was looked up and not found must not let the host's own key take its place.
    is.task(given?.apiKey, `The apiKey that resolveModel gave for ${model.name}`);
    return this.routes.routeOf(model.object ?? model.name, given.apiKey);
  }
}
