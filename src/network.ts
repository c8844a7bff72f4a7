import { invalid, is } from "./core/checks.ts";
import type { AgentRunStatus, Budget, StopReason, ToolExecution } from "./core/run.ts";
import type { AgentDefinition } from "./core/tool.ts";
import type { Usage } from "./core/usage.ts";
import { prompts } from "./core/wording.ts";
import { AgentTool } from "./delegation/agent-tool.ts";
import type { DelegationPorts } from "./delegation/ports.ts";
import { type Legate, runtimeOf } from "./host.ts";
import { checks } from "./options.ts";
import type { Catalog } from "./runs/bindings/catalog.ts";
import type { ModelSelection } from "./runs/bindings/model-routes.ts";
import { runTurn } from "./runs/turns/generate.ts";

/** A network's agents, and the router that hands work to them. */
export interface AgentNetworkOptions {
  name: string;
  description?: string;
  /** Definitions, which the host's other turns never see, or the tool names of registered agents. */
  agents: readonly (AgentDefinition | string)[];
  router?: ModelSelection & { instructions?: string };
}

/** One message to a network. */
export interface AgentNetworkRequest {
  message: string;
  account?: string;
  sessionId?: string;
  context?: Record<string, unknown>;
  abortSignal?: AbortSignal;
  maxSteps?: number;
  budget?: Budget;
}

/** How a network's turn ended. */
export interface AgentNetworkResult {
  runId: string;
  status: AgentRunStatus;
  content: string;
  stopReason: StopReason;
  usage: Usage;
  /** The router's calls, in order. */
  trace: (ToolExecution & { agentId: string })[];
}

const namesAtWork = new WeakMap<Catalog, Map<string, { network: AgentNetwork; turns: number }>>();

/** A turn whose only tools are the given agents, under the host's pool and depth rules. */
export class AgentNetwork {
  readonly #ports: DelegationPorts;
  readonly #options: AgentNetworkOptions;
  readonly #own: AgentTool[] = [];

  constructor(host: Legate, options: AgentNetworkOptions) {
    checks.network(options, "AgentNetwork options");
    const ids = options.agents.map((agent) => (typeof agent === "string" ? agent : agent.id));
    if (ids.length === 0 || new Set(ids).size < ids.length)
      throw invalid("A network needs at least one agent, each with an id of its own.");
    this.#ports = runtimeOf(host);
    this.#options = options;
    for (const agent of options.agents) {
      if (typeof agent === "string") continue;
      is.toolName(agent.id, "The id of a network's agent");
      this.#ports.binder.routes.introduce(`agent:${options.name}/${agent.id}`, agent);
      this.#own.push(
        Object.assign(new AgentTool(this.#ports, agent, {}), { offeredAs: agent.id, givesHandles: undefined }),
      );
    }
    // Registered now as well, so that a turn that a crash cut short can be recovered.
    this.#register().release();
  }

  async execute(request: AgentNetworkRequest): Promise<AgentNetworkResult> {
    checks.networkCall(request, "The request of execute");
    const { message, ...call } = request;
    const { name, agents, router: { instructions = prompts.router, ...model } = {} } = this.#options;
    const registered = this.#ports.binder.catalog.require(agents.filter((agent) => typeof agent === "string"));
    const { keys, release } = this.#register();
    const turn = runTurn(
      this.#ports,
      { ...call, ...model, input: message, systemPrompt: instructions },
      { agentId: name, toolKeys: [...keys, ...registered] },
    ).finally(release);
    const { runId, status, content, stopReason, usage, toolExecutions } = await this.#ports.node.serve(turn);
    return {
      runId,
      status,
      content,
      stopReason,
      usage,
      trace: toolExecutions.map((execution) => ({ agentId: execution.toolName, ...execution })),
    };
  }

  /** Registers its agents under its name, or under a numbered one while a namesake has a turn at work. */
  #register(): { keys: string[]; release(): void } {
    const { catalog } = this.#ports.binder;
    const taken = namesAtWork.get(catalog) ?? new Map();
    let name = this.#options.name;
    for (let number = 2; (taken.get(name)?.network ?? this) !== this; number++)
      name = `${this.#options.name}~${number}`;
    const use = taken.get(name) ?? { network: this, turns: 0 };
    namesAtWork.set(catalog, taken.set(name, use));
    use.turns++;
    const keys = this.#own.map((tool) => {
      const key = `${name}/${tool.definition.id}`;
      catalog.putPrivate(key, tool);
      catalog.agents.set(key, tool.definition);
      return key;
    });
    return { keys, release: () => --use.turns === 0 && taken.delete(name) };
  }
}
