import { createOpenAICompatible, type OpenAICompatibleProvider } from "@ai-sdk/openai-compatible";
import { API_KEY, MODEL_ID } from "../scenario.ts";

/** The AI SDK's model object for a chat-completions server. */
export function compatibleModel(baseURL: string): ReturnType<OpenAICompatibleProvider> {
  return createOpenAICompatible({ name: "local", baseURL, apiKey: API_KEY, includeUsage: true })(MODEL_ID);
}
