import type { ResultEntry } from "../../core/entries.ts";
import { isRefusal, messageOf, type Refusal, refusal } from "../../core/errors.ts";
import { leastLength, textOf } from "../../core/json.ts";
import { limits } from "../../core/limits.ts";
import { secretsIn, withoutSecrets } from "../../core/secrets.ts";
import { clip } from "../../core/text.ts";
import type { ModelOutput } from "../../core/tool.ts";
import { refusals, results } from "../../core/wording.ts";
import type { GivenFile } from "../../store/files.ts";
import { outsideAnyCall } from "../base/call-frames.ts";
import type { Caller } from "../base/caller.ts";
import { unlessCutOff } from "../base/until.ts";
import { secretsAroundCall } from "./context-secrets.ts";
import { fileOwnerOf } from "./files.ts";
import type { ToolPorts } from "./ports.ts";
import { contextOf } from "./tool-context.ts";

const longestError = 4000;

/** A tool's value as a model is shown it. */
export interface Shown extends Pick<ResultEntry, "text" | "isError" | "code"> {
  files?: readonly GivenFile[];
}

/** A tool may echo the key that it was given, which would then reach the provider and the store. */
export function withoutContextSecrets(caller: Caller, text: string): string {
  return withoutSecrets(text, secretsAroundCall(caller).evident);
}

/** An error loses whatever may be a secret, and does so before the cut, which could leave half of one. */
export function shownError(caller: Caller, thrown: unknown): string {
  const { evident, possible } = secretsAroundCall(caller);
  // Errors are rare enough to look inside live objects too.
  const secrets = evident.concat(possible, secretsIn(caller.context.values), secretsIn(caller.resolved));
  return clip(withoutSecrets(messageOf(thrown), secrets), longestError);
}

export function toolFailure(name: string, cause: string): Refusal {
  return refusal("failed", refusals.toolFailed(name, cause));
}

/** A value that is too large, or that throws when it is read, is the tool's failure. */
export function shownValue(toolName: string, value: unknown): Shown {
  const most = limits.toolResultChars;
  let cause = refusals.resultTooLarge(most);
  try {
    const text = leastLength(value, most) > most ? undefined : textOf(value) || results.nothing;
    if (text !== undefined && text.length <= most) {
      if (!isRefusal(value)) return { text };
      return { text, isError: true, code: typeof value.code === "string" ? value.code : undefined };
    }
  } catch (thrown) {
    cause = clip(messageOf(thrown), longestError);
  }
  return shownValue(toolName, toolFailure(toolName, cause));
}

/** The same for what a tool's `toModelOutput` gave. */
export async function shownOutput(caller: Caller, toolName: string, output: ModelOutput): Promise<Shown> {
  switch (output.type) {
    case "text":
    case "json":
      return shownValue(toolName, output.value);
    case "error-text":
    case "error-json":
      return { ...shownValue(toolName, output.value), isError: true, code: "failed" };
    case "execution-denied":
      return shownValue(toolName, refusal("denied", refusals.denied(toolName, output.reason)));
    case "content": {
      const { parts, files } = (await import("../../content/parts.ts")).partsFromOutput(
        output.value,
        fileOwnerOf(caller),
      );
      const text = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
      return { ...shownValue(toolName, text || (files.length > 0 ? results.file : "")), files };
    }
    default:
      throw new Error('its toModelOutput must give an object such as { type: "text", value }.');
  }
}

/** Undefined if the hook leaves the result as it is. What the hook throws may quote the result, so that is not shown. */
export async function afterHook(
  ports: ToolPorts,
  caller: Caller,
  toolName: string,
  input: unknown,
  shown: Shown,
): Promise<Shown | undefined> {
  try {
    const call = { toolName, input, text: shown.text };
    const verdict = await unlessCutOff(
      caller,
      outsideAnyCall(async () => ports.hooks.afterTool?.(call, contextOf(ports, caller))),
    );
    if (!verdict || verdict.text === shown.text) return undefined;
    return { ...shown, text: shownValue(toolName, verdict.text).text, files: [] };
  } catch {
    return shownValue(toolName, refusal("denied", refusals.resultWithheld(toolName)));
  }
}

/** Outcomes that the runtime hands over pass the hook as those that a model collects do. */
export async function throughAfterHook(ports: ToolPorts, caller: Caller, outcomes: readonly object[]): Promise<string> {
  const text = JSON.stringify(outcomes);
  return (ports.hooks.afterTool && (await afterHook(ports, caller, "collect_results", {}, { text })))?.text ?? text;
}
