import { messageOf } from "../../core/errors.ts";
import type { RunSpec } from "../../core/run.ts";
import { pricesOf } from "../../loop/pricing.ts";
import { compileSchema } from "../../schemas/compile.ts";
import { splitContext } from "../base/caller.ts";
import type { Bindings } from "../execute/activation.ts";
import type { Runtime } from "../runtime.ts";

/** Finds the live objects for a run that is taken up again: those kept from its last leg, else this host's own. */
export async function bind(runtime: Runtime, runId: string, spec: RunSpec): Promise<Bindings> {
  const kept = runtime.resting.bindingsOf(runId);
  if (kept) return kept;
  const definition = spec.registered ? runtime.catalog.agents.get(spec.agentId) : undefined;
  const schema = definition?.extraction?.schema ?? spec.extraction?.schema;
  const { values } = splitContext(runtime.toolContext);
  return {
    route: runtime.routes.named(spec.model),
    // Only the values that could not be stored come from this host, since the rest of its context may be another tenant's.
    context: { ...Object.fromEntries((spec.liveKeys ?? []).map((key) => [key, values[key]])), ...spec.context },
    extractionSchema: schema && (await compileSchema(schema)),
    toolbox: await runtime.catalog.toolbox(spec),
  };
}

/** What this host would have to register or configure to execute the run, if anything. */
export function lacks(
  { catalog, routes, resting, toolContext }: Runtime,
  runId: string,
  spec: RunSpec,
): string | undefined {
  if (resting.bindingsOf(runId)) return undefined;
  if (spec.registered && !catalog.agents.has(spec.agentId)) return `the agent "${spec.agentId}"`;
  const tool = spec.tools.find((name) => !catalog.get(name));
  if (tool) return `the tool "${tool}"`;
  if (spec.overriddenKey) return `its call's own tool context value "${spec.overriddenKey}", which could not be stored`;
  const key = spec.liveKeys?.find((name) => !(name in toolContext));
  if (key) return `the tool context value "${key}", which could not be stored (give it through setToolContext)`;
  try {
    const route = routes.named(spec.model);
    return spec.costBound && !pricesOf(route) ? `a price for ${spec.model}` : undefined;
  } catch (error) {
    return `the model ${spec.model} (${messageOf(error)})`;
  }
}
