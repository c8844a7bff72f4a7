import type { StandardSchemaV1 } from "@standard-schema/spec";
import { isRefusal } from "../core/errors.ts";
import { textOf } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";
import { isBuiltIn } from "../runs/bindings/toolbox.ts";
import { hostCaller } from "../runs/start/host-caller.ts";
import { type ExternalTurnOptions, type ListedTool, openExternalTurn } from "./external-turn.ts";
import type { DelegationPorts } from "./ports.ts";

/** A tool as the Vercel AI SDK's loop takes it. */
export interface AiSdkTool {
  description: string;
  inputSchema: StandardSchemaV1;
  /** Gives the tool's own value or a `Refusal`. */
  execute(input: unknown, options?: { abortSignal?: AbortSignal }): Promise<unknown>;
  toModelOutput(call: { output: unknown }): { type: "text"; value: string } | { type: "error-text"; value: string };
}

/** The delegation tools and agents, for one turn of the AI SDK's loop. */
export function toolsFor(ports: DelegationPorts, options: ExternalTurnOptions): Record<string, AiSdkTool> {
  const turn = openExternalTurn(ports, options);
  const offered = ports.binder.catalog
    .offered(hostCaller(ports, options).lineage)
    .filter(([, tool]) => isBuiltIn(tool));
  let listing: Promise<ListedTool[]> | undefined;

  async function jsonSchemaOf(name: string): Promise<JsonSchema | undefined> {
    listing ??= turn.listTools();
    return (await listing).find((tool) => tool.name === name)?.parameters;
  }

  return Object.fromEntries(
    offered.map(([name, { description }]): [string, AiSdkTool] => [
      name,
      {
        description,
        inputSchema: deferredSchema(() => jsonSchemaOf(name)),
        execute: (input, { abortSignal } = {}) => turn.executeTool(name, input, { abortSignal }),
        toModelOutput: ({ output }) => ({ type: isRefusal(output) ? "error-text" : "text", value: textOf(output) }),
      },
    ]),
  );
}

/**
 * It lets all input through, to be mended and checked once, on the path of any model's call. The SDK's own mark makes
 * it await the JSON Schema; its types accept that mark only from the SDK itself, but take any Standard Schema.
 */
function deferredSchema(load: () => Promise<JsonSchema | undefined>): StandardSchemaV1 {
  const schema = {
    "~standard": { version: 1 as const, vendor: "legate", validate: (value: unknown) => ({ value }) },
    [Symbol.for("vercel.ai.schema")]: true,
    validate: undefined,
    get jsonSchema(): Promise<JsonSchema | undefined> {
      return load();
    },
  };
  return schema;
}
