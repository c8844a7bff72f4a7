// Short words for scripting a supervisor and its workers.
import { type AgentDefinition, type GenerateResult, isRefusal, type Refusal, type ToolDefinition } from "legate";
import type { ScriptedRequest, ScriptedToolCall, ScriptFunction } from "legate/testing";
import { latch } from "./fixture.ts";

/** Its instructions are its id, so a script knows it by `system`. A turn's `system` is empty. */
export function agent(id: string, more: Partial<AgentDefinition> = {}): AgentDefinition {
  return { id, description: `The ${id}.`, instructions: id, ...more };
}

export function tool(
  execute: ToolDefinition["execute"] = () => "ok",
  more: Partial<ToolDefinition> = {},
): ToolDefinition {
  return { description: "A tool.", inputSchema: { type: "object" }, execute, ...more };
}

export const call = (name: string, input: unknown = {}): ScriptedToolCall => ({ name, input });
export const ask = (name: string, task: string) => call(name, { task });
export const calling = (...toolCalls: ScriptedToolCall[]) => ({ toolCalls });
export const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index));

/** A turn makes these calls, a list a step, and then answers. Everyone else is played by `worker`. */
export function supervising(steps: ScriptedToolCall[][], worker: ScriptFunction = echo): ScriptFunction {
  return (request) => {
    if (request.system !== "") return worker(request);
    const toolCalls = steps[request.step];
    return toolCalls ? { toolCalls } : "Done.";
  };
}

export const echo = ({ task }: ScriptedRequest) => `Did ${task}`;

export function resultsOf({ toolExecutions }: Pick<GenerateResult, "toolExecutions">) {
  return toolExecutions.map(({ resultText }) => JSON.parse(resultText));
}

/** Named doors at which a script or a tool waits until the test opens them. */
export function doors() {
  const all = new Map<string, Record<"reached" | "opened", ReturnType<typeof latch<void>>>>();
  const door = (name: string) => {
    const found = all.get(name) ?? { reached: latch(), opened: latch() };
    all.set(name, found);
    return found;
  };
  const pass = (name: string) => {
    door(name).reached.open();
    return door(name).opened.opened;
  };
  return {
    pass,
    /** A worker that answers once the door named by its task is open. */
    held: (request: ScriptedRequest) => pass(request.task).then(() => echo(request)),
    reached: (...names: string[]) => Promise.all(names.map((name) => door(name).reached.opened)),
    open(...names: string[]) {
      for (const name of names) door(name).opened.open();
    },
  };
}

export const never = new Promise<never>(() => {});

/** What `executeTool` gave, which must be no refusal. */
export async function unrefused<Value>(call: Promise<Value | Refusal>): Promise<Value> {
  const value = await call;
  if (isRefusal(value)) throw new Error(value.error);
  return value;
}
