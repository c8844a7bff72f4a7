import type { ToolCall } from "../../core/messages.ts";
import type { Package } from "./package.ts";

const problem = "A number in the arguments has too many digits to arrive exactly. Call again with it as a string.";

/**
 * Some APIs give a call's arguments as an object, which a package parses and writes out again. Under the user's own
 * `fetch` we never see the digits that this rounds away, so a call that may have lost some must not run.
 */
export function flagRoundedCalls(calls: ToolCall[], { api }: Package, streamed: boolean): void {
  if (api !== "gemini" && (streamed || (api !== "messages" && api !== "bedrock"))) return;
  for (const call of calls) {
    if (!/\d{16}|\de\+/.test(call.arguments)) continue;
    JSON.parse(call.arguments, (_, value) => {
      if (Number.isInteger(value) && !Number.isSafeInteger(value)) call.problem = problem;
      return value;
    });
  }
}
