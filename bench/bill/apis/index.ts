import { gemini } from "./gemini.ts";
import { messages } from "./messages.ts";
import { responses } from "./responses.ts";

/** By the names that Legate's `providers` option gives them. */
export const apis = { messages, responses, gemini };

export type ApiName = keyof typeof apis;
