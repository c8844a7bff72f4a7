// src/contenders/eve.ts adds scenario.ts and the instructions to a copy of this folder, and builds that.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { API_KEY, MODEL_ID } from "./scenario.ts";

const provider = createOpenAICompatible({ name: "local", baseURL: process.env.MODEL_URL as string, apiKey: API_KEY });

/** Without its default tools, eve needs no sandbox and offers what the other contenders do. */
export const settings = { model: provider(MODEL_ID), modelContextWindowTokens: 1_000_000, defaultTools: false };
