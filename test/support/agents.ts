import type { AgentDefinition, Legate, ToolDefinition } from "legate";
import type { ScriptedAnswer, ScriptedRequest } from "legate/testing";

export const scout = { id: "scout", description: "Finds things.", instructions: "Find it." } satisfies AgentDefinition;

/** Registers a tool that takes any object. */
export function addTool(host: Legate, name: string, execute: ToolDefinition["execute"]) {
  host.registerTool(name, { description: `Does ${name}.`, inputSchema: { type: "object" }, execute });
}

/** A reply that calls one tool, once for each input. */
export function calls(name: string, ...inputs: unknown[]): ScriptedAnswer {
  return { toolCalls: (inputs.length > 0 ? inputs : [{}]).map((input) => ({ name, input })) };
}

/** A reply that hands out `job 0`, `job 1` and so on. */
export function fanOut(name: string, count: number): ScriptedAnswer {
  return calls(name, ...Array.from({ length: count }, (_, index) => ({ task: `job ${index}` })));
}

/** The runtime's notes in a request: its user messages after the task. */
export function notesIn({ messages }: ScriptedRequest) {
  return messages.flatMap(({ role, text }, index) => (role === "user" && index > 0 ? [text] : []));
}
