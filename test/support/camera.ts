import type { ToolDefinition } from "legate";
import { tool } from "./cast.ts";

/** A PNG of one pixel, in base64. */
export const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** A tool whose result is a picture. */
export function camera(data = pixel): ToolDefinition {
  const value = [
    { type: "text", text: "A shot." },
    { type: "image-data", data, mediaType: "image/png" },
  ] as const;
  return { ...tool(), toModelOutput: () => ({ type: "content", value: [...value] }) };
}
