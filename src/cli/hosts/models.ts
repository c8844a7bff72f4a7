// Turns the flags that name models into a host's options.
import type { LegateOptions } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { ModelFlags, StoreFlags } from "../flags.ts";

/** The provider that `--base-url` stands for. */
const server = "server";

/** The model as it was typed, here or in the environment. */
export function modelOf({ model, baseUrl, config }: ModelFlags & StoreFlags): string | undefined {
  const chosen = config ? model : (model ?? process.env.LEGATE_MODEL);
  if (chosen || config) return chosen;
  if (baseUrl) throw new UsageError("--base-url needs a model. Give the server's own id for it with --model.");
  throw new UsageError(
    "No model is set. Give one with --model or LEGATE_MODEL, such as anthropic/claude-sonnet-5-5 or ollama/qwen3. `legate demo` needs none.",
  );
}

export function modelOptions(flags: ModelFlags): LegateOptions {
  const { baseUrl, price, contextWindow, fallback = [], alias = [] } = flags;
  if (baseUrl && !(/^https?:\/\//i.test(baseUrl) && URL.canParse(baseUrl))) {
    throw new UsageError("--base-url takes the address before /chat/completions, such as http://127.0.0.1:8080/v1.");
  }
  const targets = new Map(alias);
  // A server's own ids look like ours, as in openai/gpt-oss-20b, so with --base-url no name may lead anywhere else.
  const fullName = (typed: string): string => `${baseUrl ? `${server}/` : ""}${(targets.get(typed) ?? typed).trim()}`;
  const model = flags.model && fullName(flags.model);
  const apiKey = process.env.LEGATE_API_KEY || undefined;
  const settingNames = { baseURL: "--base-url", apiKey: "LEGATE_API_KEY" };
  return {
    model: model && [model, ...fallback.map(fullName)],
    models: Object.fromEntries(alias.map(([name]) => [name, fullName(name)])),
    providers: baseUrl ? { [server]: { baseURL: baseUrl, apiKey, settingNames } } : {},
    modelInfo: model ? { [model]: { ...price, contextWindow } } : {},
  };
}
