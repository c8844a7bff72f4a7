import type { Reasoning } from "../../core/model.ts";
import type { Package } from "./package.ts";

export type Options = Record<string, unknown>;
type Level = Exclude<Reasoning, "provider-default">;

/** The thinking tokens for each level, on models that take a number. The least is Anthropic's. */
const budgets: Record<Level, number> = {
  none: 0,
  minimal: 1_024,
  low: 2_048,
  medium: 8_192,
  high: 16_384,
  xhigh: 24_576,
};
const claudeWithBudget = /claude-(3|\w+-4([-.][015](?!\d)|-\d{8}|@|$))/;

/**
 * A level of reasoning as a package's own options, since specification v3 has no setting for it. A package of v4 is
 * left to do this itself, but for Claude's thinking budget, which we must know in order to keep the output cap.
 */
export function reasoningOptions(about: Package, level: Level): Options | undefined {
  const { api, modelId, family, isV4, namespace } = about;
  if ((api === "messages" || api === "bedrock") && claudeWithBudget.test(modelId)) {
    return {
      [thinkingFieldOf(about)]:
        level === "none" ? { type: "disabled" } : { type: "enabled", budgetTokens: budgets[level] },
    };
  }
  if (isV4) return undefined;

  const effort = level === "minimal" ? "low" : level === "xhigh" && /-4[-.]6/.test(modelId) ? "high" : level;
  const adaptive = { type: "adaptive", display: "summarized" };
  switch (api) {
    case "messages":
      // The models that cannot stop thinking think least at a low effort.
      return effort === "none" ? { thinking: { type: "disabled" }, effort: "low" } : { thinking: adaptive, effort };
    case "bedrock":
      if (effort === "none") return { reasoningConfig: { type: "disabled" } };
      return { reasoningConfig: { ...(family === "claude" && adaptive), maxReasoningEffort: effort } };
    case "gemini":
      return { thinkingConfig: { ...geminiThinking(modelId, level), includeThoughts: level !== "none" } };
    default:
      if (namespace === "openrouter") return { reasoning: { effort: level } };
      if (api !== "responses") return { reasoningEffort: level };
      // A deployment's name does not tell OpenAI's package that its model reasons.
      return { reasoningEffort: effort, ...(family === undefined && { forceReasoning: true }) };
  }
}

/** The option that holds Claude's thinking budget. */
export function thinkingFieldOf({ api }: Package): string {
  return api === "bedrock" ? "reasoningConfig" : "thinking";
}

function geminiThinking(modelId: string, level: Level): Options {
  if (modelId.includes("gemini-2")) return { thinkingBudget: budgets[level] || (modelId.includes("pro") ? 128 : 0) };
  if (level === "xhigh") return { thinkingLevel: /hydrogen|neon/.test(modelId) ? "xhigh" : "high" };
  if (level !== "none" && level !== "minimal") return { thinkingLevel: level };
  return { thinkingLevel: /gemini-3(\.[1-6])?-flash/.test(modelId) ? "minimal" : "low" };
}
