import { invalid } from "../../core/checks.ts";
import { type Lineage, lineageIn, type ToolAccess } from "../../core/run.ts";
import type { AgentDefinition, ToolDefinition, ToolLifecycle } from "../../core/tool.ts";
import { isListed } from "../../core/tool-spellings.ts";
import { assemble, type BuiltInTool, isBuiltIn, lifecyclesOf, type Tool, type Toolbox } from "./toolbox.ts";

const toolboxesKept = 256;

/** A host's tools and agents. */
export class Catalog {
  /** Of every tool but the companions, in the order of registration. */
  names: readonly string[] = [];
  lifecycles: readonly ToolLifecycle[] = [];
  /** By id, or by the private key of a network's own agent. */
  readonly agents = new Map<string, AgentDefinition>();
  readonly #tools = new Map<string, Tool>();
  readonly #provided = new Set<string>();
  readonly #toolboxes = new Map<string, Promise<Toolbox>>();

  get(name: string): Tool | undefined {
    return this.#tools.get(name);
  }

  /** Adds them all, or none. */
  add(tools: Record<string, Tool>): void {
    const taken = Object.keys(tools).find((name) => this.#tools.has(name));
    if (taken) throw invalid(`There is already a tool named "${taken}". Give this one another name.`);
    for (const [name, tool] of Object.entries(tools)) this.#tools.set(name, tool);
    this.names = [...this.names, ...Object.keys(tools).filter((name) => !companionOf(tools[name]))];
    this.lifecycles = lifecyclesOf([...this.#tools.values()]);
    this.#toolboxes.clear();
  }

  remove(names: readonly string[]): void {
    for (const name of names) this.#tools.delete(name);
    this.names = this.names.filter((name) => this.#tools.has(name));
    this.#toolboxes.clear();
  }

  /** Adds tools of the runtime's own, or brings them up to date. */
  provide(tools: Record<string, BuiltInTool>): void {
    const provided = Object.entries(tools).filter(([name]) => this.#provided.has(name));
    this.add(Object.fromEntries(Object.entries(tools).filter(([name]) => !this.#provided.has(name))));
    for (const [name, tool] of provided) this.#tools.set(name, tool);
    for (const name in tools) this.#provided.add(name);
  }

  /** Files a tool that has `offeredAs`, in place of any under the same key. */
  putPrivate(key: string, tool: BuiltInTool): void {
    if (this.#tools.get(key) === tool) return;
    this.#tools.set(key, tool);
    this.#toolboxes.clear();
  }

  /** The tools that `wanted` names, and the names that match none. */
  select(wanted: readonly string[], among: readonly string[] = this.names): { tools: string[]; unknown: string[] } {
    const [present, named] = [new Set(among), new Set(wanted)];
    const patterns = wanted.filter((entry) => entry.endsWith("*"));
    const absent = wanted.filter((entry) => !present.has(entry) && !companionOf(this.get(entry)));
    const unknown = absent.filter((entry) => !entry.endsWith("*") || !among.some((name) => isListed(name, [entry])));
    const companions = wanted.filter((entry) => companionOf(this.get(entry)));
    return { tools: [...among.filter((name) => named.has(name) || isListed(name, patterns)), ...companions], unknown };
  }

  /** Adds the tools that those wanted are useless without. */
  withRequired(wanted: readonly string[]): readonly string[] {
    const required = wanted.flatMap((name) => (this.get(name) as Partial<ToolDefinition> | undefined)?.requires ?? []);
    return required.length === 0
      ? wanted
      : [...new Set([...wanted, ...required.filter((name) => this.#tools.has(name))])];
  }

  /** Like `select`, for host code, which is told of a name that matches nothing. */
  require(wanted: readonly string[]): string[] {
    const { tools, unknown } = this.select(wanted);
    if (unknown.length > 0)
      throw invalid(`No tool is named "${unknown[0]}". The host has: ${this.names.join(", ") || "none"}.`);
    return tools;
  }

  /** Undefined for a definition that only one call was given. */
  keyOf(definition: AgentDefinition): string | undefined {
    if (this.agents.get(definition.id) === definition) return definition.id;
    for (const [key, registered] of this.agents) if (registered === definition) return key;
    return undefined;
  }

  /** A stored run's lineage under today's definitions. A release can take tools from a run, and never adds any. */
  narrow(lineage: Lineage): Lineage {
    const definitions = lineage.agents.flatMap((key) => this.agents.get(key) ?? []);
    const named = definitions.findLast(({ tools }) => tools)?.tools;
    const granted = named && this.withRequired(named);
    const excluded = [
      ...new Set([...lineage.excluded, ...definitions.flatMap(({ excludeTools = [] }) => excludeTools)]),
    ];
    const isKept = (name: string): boolean =>
      !isListed(name, excluded) && (!granted || isListed(name, granted) || !!companionOf(this.get(name)));
    const readOnly = lineage.readOnly || definitions.some((definition) => definition.readOnly) || undefined;
    return { ...lineageIn(lineage), tools: lineage.tools.filter(isKept), excluded, readOnly };
  }

  /** Runs with the same tools share one toolbox, so that a model encodes its descriptions once. */
  async toolbox(lineage: ToolAccess & Pick<Lineage, "shown">): Promise<Toolbox> {
    const own = await this.#toolboxFor(lineage);
    if (!lineage.shown) return own;
    const { descriptions, shownLifecycles } = await this.#toolboxFor(lineage.shown);
    return { ...own, descriptions, shownLifecycles };
  }

  #toolboxFor(access: ToolAccess): Promise<Toolbox> {
    const { tools, excluded, readOnly, depth, inherits, hasFiles } = access;
    const key = `${tools}|${excluded}|${readOnly}|${depth}|${inherits}|${hasFiles}`;
    let toolbox = this.#toolboxes.get(key);
    if (!toolbox) {
      if (this.#toolboxes.size === toolboxesKept) this.#toolboxes.clear();
      toolbox = assemble(this.offered(access), access);
      this.#toolboxes.set(key, toolbox);
    }
    return toolbox;
  }

  offered({ tools: names, excluded, readOnly, depth }: ToolAccess): [string, Tool][] {
    const allowed = new Set(names);
    const open = [...this.#tools].filter(
      ([name, tool]) =>
        !isListed(name, excluded) && !isTooDeep(tool, depth) && (!readOnly || isBuiltIn(tool) || tool.readOnly),
    );
    const own = open.filter(([name]) => allowed.has(name));
    const handles = own.some(([, tool]) => isBuiltIn(tool) && tool.givesHandles);
    const follows = (tool: Tool): boolean =>
      companionOf(tool) === "handles" ? handles : companionOf(tool) === "any-tool" && own.length > 0;
    const offered = [...own, ...open.filter(([name, tool]) => !allowed.has(name) && follows(tool))];
    return offered.map(([name, tool]) => [(isBuiltIn(tool) && tool.offeredAs) || name, tool]);
  }
}

function companionOf(tool: Tool | undefined): BuiltInTool["companion"] {
  return tool && isBuiltIn(tool) ? tool.companion : undefined;
}

export function isTooDeep(tool: Tool, depth: number): tool is BuiltInTool & { maxDepth: number } {
  return isBuiltIn(tool) && depth >= (tool.maxDepth ?? Infinity);
}
