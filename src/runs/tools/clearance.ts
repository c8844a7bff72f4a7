import { LegateError, messageOf } from "../../core/errors.ts";
import { fingerprintOf } from "../../core/json.ts";
import type { Checked, CompiledSchema } from "../../core/schema.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import { refusals } from "../../core/wording.ts";
import { outsideAnyCall } from "../base/call-frames.ts";
import type { Caller } from "../base/caller.ts";
import { asStored, seekApproval } from "./approvals.ts";
import { claimResources } from "./claims.ts";
import type { ToolPorts } from "./ports.ts";
import { contextOf } from "./tool-context.ts";

/** A valid call on its way to its tool. */
export interface Clearance {
  toolName: string;
  tool: Pick<ToolDefinition, "needsApproval" | "approvalNote" | "adviceIfDenied" | "claims">;
  schema: Pick<CompiledSchema, "check">;
  input: unknown;
  /** The input that an earlier process put to an approver. */
  asked?: { input: unknown };
}

/** Takes a call through the hook, approval and claims. Gives the input to run it with, or throws the refusal. */
export async function clear(ports: ToolPorts, caller: Caller, call: Clearance): Promise<unknown> {
  const { toolName, tool, asked } = call;
  let input = await throughHook(ports, caller, call, call.input);
  if (asked && !isSame(input, asked.input)) {
    // A default in the schema has changed since. What was approved is what runs, if the hook lets that pass too.
    const passes =
      typeof asked.input !== "string" && isSame(await throughHook(ports, caller, call, asked.input), asked.input);
    if (!passes) throw new LegateError("denied", refusals.denied(toolName, refusals.changedSinceApproval));
    input = asked.input;
  }
  const context = contextOf(ports, caller);
  const { needsApproval } = tool;
  if (asked || (typeof needsApproval === "function" ? await needsApproval(input, context) : needsApproval)) {
    const note = await tool.approvalNote?.(input, context);
    await seekApproval(ports, caller, { toolName, input, ...(note && { note }) }, tool.adviceIfDenied);
  }
  if (tool.claims) await claimResources(caller, await tool.claims(input, context));
  return input;
}

/** An agent that another tool starts passes the hook under its own name, as it would if it were called itself. */
export async function clearAgent(ports: ToolPorts, caller: Caller, toolName: string, task: string): Promise<void> {
  const schema = { check: (value: unknown): Checked => ({ ok: true, value }) };
  if (!isSame(await throughHook(ports, caller, { toolName, schema }, { task }), { task }))
    throw new LegateError("denied", refusals.blocked(toolName, refusals.callItDirectly(toolName)));
}

function isSame(input: unknown, stored: unknown): boolean {
  return fingerprintOf(asStored(input)) === fingerprintOf(stored);
}

async function throughHook(
  ports: ToolPorts,
  caller: Caller,
  { toolName, schema }: Pick<Clearance, "toolName" | "schema">,
  input: unknown,
): Promise<unknown> {
  const { hooks } = ports;
  if (!hooks.beforeTool) return input;
  const ask = async () => hooks.beforeTool?.({ toolName, input }, contextOf(ports, caller));
  const verdict = await outsideAnyCall(ask).catch((error) => ({ deny: messageOf(error) }));
  if (verdict && "deny" in verdict) throw new LegateError("denied", refusals.blocked(toolName, String(verdict.deny)));
  if (!verdict || !("input" in verdict)) return input;
  const checked = await schema.check(verdict.input);
  if (checked.ok) return checked.value;
  throw new LegateError("denied", refusals.blocked(toolName, `beforeTool gave it invalid input. ${checked.problem}`));
}
