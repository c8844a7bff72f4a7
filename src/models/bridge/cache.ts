import type { JSONValue, SharedV3ProviderOptions } from "@ai-sdk/provider";
import { allMarks, type CacheMarks, sharedMarks } from "../cache-marks.ts";
import { marksOpenAICache } from "../traits.ts";
import type { WireRequest } from "../wire.ts";
import type { Package } from "./package.ts";

export interface Marking {
  marks: CacheMarks;
  /** The options by which the package is told of a mark. */
  marker: SharedV3ProviderOptions;
}

/** Undefined for a model that caches without being asked, or not at all. */
export function markingFor(
  { api, family, modelId, namespace }: Package,
  provider: string,
  request: WireRequest,
): Marking | undefined {
  if (family === "claude") {
    if (api === "bedrock")
      return { marks: allMarks(request), marker: { bedrock: { cachePoint: { type: "default" } } } };
    const options = request.providerOptions;
    const cacheControl = (options?.[provider]?.cacheControl ??
      options?.anthropic?.cacheControl ?? { type: "ephemeral" }) as JSONValue;
    return { marks: allMarks(request), marker: { anthropic: { cacheControl } } };
  }
  if (api !== "responses" || !marksOpenAICache(modelId)) return undefined;
  return { marks: sharedMarks(request), marker: { [namespace]: { promptCacheBreakpoint: { mode: "explicit" } } } };
}
