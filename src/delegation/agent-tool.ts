import { refusal } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { isRecord } from "../core/json.ts";
import { limits } from "../core/limits.ts";
import type { Outcome } from "../core/run.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { refusals, results } from "../core/wording.ts";
import { type Caller, readsAsModel } from "../runs/base/caller.ts";
import { type BuiltInTool, passedFiles } from "../runs/bindings/toolbox.ts";
import { awaitChild } from "../runs/control/await-child.ts";
import { lean, summarize } from "../runs/control/summary.ts";
import type { Plan, RunOverrides } from "../runs/start/plan.ts";
import type { DelegationPorts } from "./ports.ts";
import {
  admitWorker,
  filesOf,
  isSharedSession,
  joinFingerprint,
  type PauseOptions,
  type PoolingOptions,
  queueTimeoutOf,
  setInput,
  taskOf,
  workerPlan,
} from "./workers.ts";

/** The rules under which models may call an agent. */
export interface AgentToolOptions extends PoolingOptions, PauseOptions, Pick<AgentDefinition, "needsApproval"> {
  /** Default: the definition's id. */
  name?: string;
  maxDelegationsPerTurn?: number;
  /** Whether a session may have only one open run of it. Default: true when `leg` is set. */
  exclusive?: boolean;
  /** Whether a call shares a run of the same task that is already at work. Default true. */
  join?: boolean;
  /** Gives its callers `continue_agent` even if it never pauses, so that they can follow up on its answers. */
  followUps?: boolean;
}

/** A registered agent's name. Its type carries that of the agent's `data`. */
export type AgentName<Data = unknown> = string & { readonly "~data"?: Data };

const taskSchema = { type: "object", properties: { task: { type: "string" } }, required: ["task"] };

/** An agent as an ordinary tool: a call admits a worker and waits for it. */
export class AgentTool implements BuiltInTool {
  readonly name: string;
  readonly definition: AgentDefinition;
  readonly description: string;
  readonly inputSchema: BuiltInTool["inputSchema"];
  readonly maxDepth: number;
  readonly givesHandles: boolean;
  readonly needsApproval: NonNullable<BuiltInTool["needsApproval"]>;
  readonly takesFiles = true;
  readonly joins: boolean;
  readonly exclusive: boolean;
  readonly #ports: DelegationPorts;
  readonly #options: AgentToolOptions;

  constructor(ports: DelegationPorts, definition: AgentDefinition, options: AgentToolOptions) {
    this.name = options.name ?? definition.id;
    this.definition = definition;
    this.description = definition.description ?? definition.name ?? definition.id;
    this.inputSchema = definition.inputSchema ?? taskSchema;
    this.maxDepth = options.maxDepth ?? 2;
    this.needsApproval = options.needsApproval ?? definition.needsApproval ?? false;
    this.joins = options.join ?? definition.join ?? true;
    this.#ports = ports;
    this.#options = options;
    this.exclusive = options.exclusive ?? options.leg !== undefined;
    this.givesHandles = !!(options.leg || this.exclusive || definition.canAsk || options.followUps);
  }

  async run(input: unknown, caller: Caller): Promise<unknown> {
    const { [passedFiles]: ids, ...given } = isRecord(input) ? input : {};
    const asked = this.definition.inputSchema ? (ids ? given : input) : { task: given.task };
    const files = ids ? await filesOf(caller, ids as string[]) : [];
    const plan = this.plan(caller, asked, { narrow: (made) => setInput(made, made.settings.task, files) });
    const { runId, joined } = await admitWorker(this.#ports, caller, plan, this.name);
    caller.waited = { reason: joined ? "join" : "worker", runId };
    const outcome = await awaitChild(this.#ports, caller, runId);
    caller.changed = outcome.toolCallsUsed > 0 && !this.definition.readOnly;
    return toolResultOf(caller, outcome, joined === 1);
  }

  /** A worker under this agent's admission rules. */
  plan(caller: Caller, input: unknown, adjust?: { overrides?: RunOverrides; narrow(plan: Plan): void }): Plan {
    const { maxDelegationsPerTurn: max } = this.#options;
    const plan = workerPlan(this.#ports, caller, this.definition, taskOf(input), this.#options, adjust?.overrides);
    plan.settings.queueTimeout = queueTimeoutOf(this.#options, 30_000);
    adjust?.narrow(plan);
    const shared = isSharedSession(caller);
    const among = shared ? caller.lineage.turnId || caller.key : "";
    plan.fingerprint = this.joins
      ? joinFingerprint(caller, plan, among, this.definition.instructions, trimmed(input))
      : newId();
    plan.exclusive = this.exclusive && !shared;
    if (max !== undefined) plan.cap = { name: this.name, max };
    return plan;
  }
}

function trimmed(value: unknown, depth = 0): unknown {
  if (typeof value === "string") return value.trim();
  if (typeof value !== "object" || value === null || depth > limits.jsonDepth) return value;
  if (Array.isArray(value)) return value.map((item) => trimmed(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, trimmed(item, depth + 1)]));
}

/** A failure is a refusal, so that no model takes it for an answer, and still shows the work that was done. */
export function toolResultOf(caller: Caller, outcome: Outcome, joined = false): object {
  if (outcome.stopReason === "queue-timeout") return refusal("pool-timeout", refusals.poolTimeout);
  const whole = summarize(outcome);
  if (joined) Object.assign(whole, { joined, note: whole.note ?? results.joined });
  const result = readsAsModel(caller) ? lean(whole) : whole;
  if (outcome.status !== "error") return result;
  const refused = refusal("failed", refusals.workerFailed(outcome.error ?? outcome.stopReason));
  // Twice, to come first for the reader and last for the `error`.
  return Object.assign({ ...refused }, result, refused);
}
