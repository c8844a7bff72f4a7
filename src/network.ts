import { invalid, is } from "./core/checks.ts";
import type { Budget, StopReason, ToolExecution } from "./core/run.ts";
import type { AgentDefinition } from "./core/tool.ts";
import type { Usage } from "./core/usage.ts";
import { prompts } from "./core/wording.ts";
import { AgentTool } from "./delegation/agent-tool.ts";
import { type Legate, runtimeOf } from "./host.ts";
import { checks } from "./options.ts";
import type { BuiltInTool } from "./runs/bindings/catalog.ts";
import type { ModelSelection } from "./runs/bindings/model-routes.ts";
import type { Runtime } from "./runs/runtime.ts";
import { runTurn } from "./runs/turns/generate.ts";

export interface AgentNetworkOptions {
  name: string;
  description?: string;
  /** Definitions, which the host's other turns never see, or the tool names of registered agents. */
  agents: readonly (AgentDefinition | string)[];
  router?: ModelSelection & { instructions?: string };
}

export interface AgentNetworkRequest {
  message: string;
  sessionId?: string;
  context?: Record<string, unknown>;
  abortSignal?: AbortSignal;
  maxSteps?: number;
  budget?: Budget;
}

export interface AgentNetworkResult {
  runId: string;
  content: string;
  stopReason: StopReason;
  usage: Usage;
  /** The router's calls, in order. */
  trace: (ToolExecution & { agentId: string })[];
}

/** A turn whose only tools are the given agents, under the host's pool and depth rules. */
export class AgentNetwork {
  readonly #runtime: Runtime;
  readonly #options: AgentNetworkOptions;
  readonly #own = new Map<string, BuiltInTool>();

  constructor(host: Legate, options: AgentNetworkOptions) {
    checks.network(options, "AgentNetwork options");
    const ids = options.agents.map((agent) => (typeof agent === "string" ? agent : agent.id));
    if (ids.length === 0 || new Set(ids).size < ids.length)
      throw invalid("A network needs at least one agent, each with an id of its own.");
    this.#runtime = runtimeOf(host);
    this.#options = options;
    for (const agent of options.agents) {
      if (typeof agent === "string") continue;
      is.toolName(agent.id, "The id of a network's agent");
      this.#runtime.routes.introduce(agent);
      this.#own.set(
        `${options.name}/${agent.id}`,
        Object.assign(new AgentTool(agent, {}), { offeredAs: agent.id, givesHandles: undefined }),
      );
    }
    this.#file();
  }

  async execute(request: AgentNetworkRequest): Promise<AgentNetworkResult> {
    checks.networkCall(request, "The request of execute");
    const { message, ...call } = request;
    const { name, agents, router: { instructions = prompts.router, ...model } = {} } = this.#options;
    const toolKeys = [
      ...this.#file(),
      ...this.#runtime.catalog.require(agents.filter((agent) => typeof agent === "string")),
    ];
    const turn = runTurn(
      this.#runtime,
      { ...call, ...model, input: message, systemPrompt: instructions },
      { agentId: name, toolKeys },
    );
    const { runId, content, stopReason, usage, toolExecutions } = await this.#runtime.tasks.track(turn);
    return {
      runId,
      content,
      stopReason,
      usage,
      trace: toolExecutions.map((execution) => ({ agentId: execution.toolName, ...execution })),
    };
  }

  /** At construction, so that a crashed turn can be recovered, and again for each turn, in case a namesake was made since. */
  #file(): string[] {
    for (const [key, tool] of this.#own) this.#runtime.catalog.putPrivate(key, tool);
    return [...this.#own.keys()];
  }
}
