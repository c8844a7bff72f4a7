import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { ToolDescription } from "../../core/model.ts";
import { geminiSchema } from "../gemini-schema.ts";
import { wellFormedJson } from "../json.ts";
import { acceptedSchema } from "../tool-schema.ts";
import type { WireRequest } from "../wire.ts";
import type { Package } from "./package.ts";

export type SdkTools = NonNullable<LanguageModelV3CallOptions["tools"]>;

/** Leaves out the tools that another provider hosts, for the sake of which Google's package would drop all the rest. */
export function convertTools(tools: readonly ToolDescription[], about: Package): SdkTools {
  const converted = tools.flatMap(({ name, description, parameters, hosted }): object[] => {
    if (hosted) return hostsOf(about).includes(hosted.id.split(".")[0]) ? [{ type: "provider", name, ...hosted }] : [];
    const accepted = acceptedSchema(parameters);
    const inputSchema = about.api === "gemini" ? geminiSchema(accepted) : accepted;
    // Left unsaid, the Responses API is strict, and makes every optional field required.
    return [{ type: "function", name, description, inputSchema, ...(about.api === "responses" && { strict: false }) }];
  });
  return JSON.parse(wellFormedJson(converted));
}

/** A gateway names the provider behind it in the model's id. */
function hostsOf({ namespace, modelId }: Package): (string | undefined)[] {
  const maker = { azure: "openai", vertex: "google", bedrock: "anthropic", gateway: modelId.split("/")[0] }[namespace];
  return [namespace, maker];
}

export function toolChoiceOf({
  forbidTools,
  toolChoice = "auto",
}: WireRequest): LanguageModelV3CallOptions["toolChoice"] {
  if (forbidTools) return { type: "none" };
  return typeof toolChoice === "string" ? { type: toolChoice } : { ...toolChoice };
}
