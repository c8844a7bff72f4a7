import type { Tool } from "@modelcontextprotocol/client";
import { atMost } from "../../core/abort.ts";
import { invalid } from "../../core/checks.ts";
import { systemClock } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import { fingerprintOf, isRecord } from "../../core/json.ts";
import type { JsonSchema } from "../../core/schema.ts";
import type { ToolDefinition, ToolLifecycle } from "../../core/tool.ts";
import { isListed } from "../../core/tool-spellings.ts";
import type { Catalog } from "../../runs/bindings/catalog.ts";
import { inputSchemaOf } from "../../runs/bindings/toolbox.ts";
import type { McpConnection, McpServerConfig } from "../config.ts";
import { ServerConnections } from "./connections.ts";
import { listServerTools, type ServerTool } from "./listing.ts";
import { hostNames, prefixOf } from "./names.ts";
import { modelOutputOf, toolValueOf } from "./results.ts";

/** Many servers announce no changes, so a list of this age is read again when a run that had it ends. */
const listLifeMs = 60_000;
/** How long a result is held for a list that its call has changed, so that the next run is sure to have it. */
const listWaitMs = 2_000;

/** One server's tools in a host's catalog, kept in step with the server's list. A run keeps those that it began with. */
export class ServerTools {
  readonly #name: string;
  readonly #config: McpServerConfig;
  readonly #catalog: Catalog;
  readonly #warn: (message: string) => void;
  readonly #connections: ServerConnections;
  #registered: McpConnection = { tools: [], skipped: [] };
  #fingerprint: string | undefined;
  #askedAt = 0;
  /** The last reading of the list that has been asked for, until it ends. Readings go one after another. */
  #reading: Promise<unknown> | undefined;
  #isQueued = false;
  #closed = false;

  readonly #lifecycle: ToolLifecycle = {
    release: ({ runId }) => {
      if (Date.now() - this.#askedAt >= listLifeMs) this.#readAgain();
      return this.#connections.release(runId);
    },
  };

  constructor(name: string, config: McpServerConfig, catalog: Catalog, warn: (message: string) => void) {
    this.#name = name;
    this.#config = config;
    this.#catalog = catalog;
    this.#warn = warn;
    this.#connections = new ServerConnections(name, config, () => this.#readAgain());
  }

  async open(): Promise<McpConnection> {
    await this.#oneAtATime(async () => {
      const listed = await this.#list();
      this.#checkGuarded(listed);
      await this.#register(listed);
    });
    return this.#registered;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#connections.close();
  }

  #readAgain(): void {
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#oneAtATime(async () => {
      this.#isQueued = false;
      // With no fingerprint, `open` has failed.
      if (this.#fingerprint && !this.#closed) await this.#register(await this.#list());
    }).catch((error) => this.#closed || this.#warn(`${messageOf(error)} Its earlier list of tools is kept.`));
  }

  #oneAtATime(read: () => Promise<void>): Promise<void> {
    const reading = Promise.allSettled([this.#reading]).then(read);
    this.#reading = reading;
    return reading.finally(() => {
      if (this.#reading === reading) this.#reading = undefined;
    });
  }

  #list(): Promise<ServerTool[]> {
    this.#askedAt = Date.now();
    return this.#connections.shared.use(listServerTools);
  }

  /** A misspelt name would leave a tool unguarded. */
  #checkGuarded(listed: ServerTool[]): void {
    const { needsApproval } = this.#config;
    const names = listed.map(({ name }) => name);
    const guarded = typeof needsApproval === "object" ? needsApproval : [];
    const unknown = guarded.find((entry) => !names.some((name) => isListed(name, [entry])));
    if (unknown)
      throw invalid(`needsApproval names "${unknown}", but the MCP server "${this.#name}" has: ${names.join(", ")}.`);
  }

  async #register(listed: ServerTool[]): Promise<void> {
    // Registering the same tools again would move them, and spoil the providers' caches.
    const fingerprint = fingerprintOf(listed.map((tool) => fingerprintOf(tool)).sort());
    if (fingerprint === this.#fingerprint) return;
    const { usable, skipped } = await this.#define(listed);
    this.#catalog.remove(this.#registered.tools);
    const isTaken = (name: string): boolean => this.#catalog.get(name) !== undefined;
    const names = hostNames(
      prefixOf(this.#name),
      listed.map(({ name }) => name),
      isTaken,
    );
    const tools = Object.fromEntries([...usable].map(([name, tool]) => [names.get(name), tool]));
    this.#catalog.add(tools);
    this.#registered = { tools: Object.keys(tools), skipped };
    this.#fingerprint = fingerprint;
    for (const { name, reason } of skipped)
      this.#warn(`The tool "${name}" of the MCP server "${this.#name}" is left out. ${reason}`);
  }

  async #define(
    listed: ServerTool[],
  ): Promise<{ usable: Map<string, ToolDefinition> } & Pick<McpConnection, "skipped">> {
    const { tools: wanted = ["*"], excludeTools = [] } = this.#config;
    const usable = new Map<string, ToolDefinition>();
    const skipped: McpConnection["skipped"] = [];
    for (const tool of listed.filter(({ name }) => isListed(name, wanted) && !isListed(name, excludeTools))) {
      try {
        if (tool.execution?.taskSupport === "required") throw new Error("It can only be run as an MCP task.");
        const definition = this.#definitionOf(tool);
        // Found later, an unusable schema would fail every turn that is offered the tool.
        await inputSchemaOf(tool.name, definition);
        usable.set(tool.name, definition);
      } catch (error) {
        skipped.push({ name: tool.name, reason: messageOf(error) });
      }
    }
    return { usable, skipped };
  }

  #definitionOf(tool: ServerTool): ToolDefinition {
    const { name, annotations } = tool;
    const { needsApproval } = this.#config;
    const given = (tool.inputSchema ?? {}) as JsonSchema;
    const inputSchema = isRecord(given) && !given.$ref ? { type: "object", ...given } : given;
    // With no output schema: a result that breaks its own is still worth reading, and the call has had its effect.
    const called = { name, inputSchema } as Tool;
    const readOnly = annotations?.readOnlyHint === true;
    return {
      description: tool.description || tool.title || name,
      inputSchema,
      readOnly,
      ordered: !readOnly,
      timeoutMs: this.#connections.shared.longestCallMs,
      idempotent: readOnly || annotations?.idempotentHint === true,
      needsApproval: typeof needsApproval === "object" ? isListed(name, needsApproval) : needsApproval,
      lifecycle: this.#lifecycle,
      execute: async (input, context) => {
        const result = await this.#connections.for(context).call(called, input, context);
        if (this.#reading) await atMost(systemClock, listWaitMs, this.#reading);
        return toolValueOf(result);
      },
      toModelOutput: ({ output }) => modelOutputOf(output),
    };
  }
}
