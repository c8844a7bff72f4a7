import type { Confinement, Lifecycle, RunFacts } from "./lifecycle.ts";
import type { CallSettings, ModelChoice } from "./model.ts";
import type { AiSdkSchema, Infer, InferInput, Schema } from "./schema.ts";

/** The key under which a tool context holds the store's absolute path, if the store is a file. */
export const storePath: unique symbol = Symbol.for("legate.storePath");

/** Marks a tool whose results are the text of files. A model may write that back, so no secret in it is masked. */
export const showsFiles: unique symbol = Symbol.for("legate.showsFiles");

/** The key under which a tool context tells the package's own tools who is calling. */
export const callFacts: unique symbol = Symbol.for("legate.callFacts");

/** The host's and the call's tool context, with the facts of this call on top. */
export interface ToolContext {
  [key: string]: unknown;
  sessionId: string;
  /** The session at the root of the tree: the same in a background worker as in the turn that started it. */
  rootSessionId: string;
  /** The account that the session belongs to, if it has one. */
  account?: string;
  agentDepth: number;
  /** The calling run. Calls that host code makes outside any run share one id for each session. */
  runId: string;
  abortSignal: AbortSignal;
  /** The same for every attempt at one call, across crashes. */
  idempotencyKey: string;
  /** The store's side files all begin with this path and a `-`. */
  [storePath]?: string;
  /** `runs` gives the calling run and its ancestors, root first. */
  [callFacts]?: { byModel: boolean; runs(): Promise<readonly RunFacts[]>; ask?: AskPerson };
}

/** Waits for a person's answer. It gives undefined if nobody can answer. */
export type AskPerson = (asked: { question: string; choices?: readonly string[] }) => Promise<string | undefined>;

/** Lets a set of tools keep something for each run, and let go of it when the run ends. */
export type ToolLifecycle = Lifecycle<ToolContext>;

/** What a model is shown for a tool's value, in the AI SDK's form. */
export type ModelOutput =
  | { type: "text" | "error-text"; value: string }
  | { type: "json" | "error-json"; value: unknown }
  | { type: "execution-denied"; reason?: string }
  | { type: "content"; value: readonly ModelOutputPart[] };

/** Text, or a file such as `{ type: "image-data", data, mediaType }`, whose `data` is base64. */
export interface ModelOutputPart {
  type: string;
  text?: string;
  data?: unknown;
  mediaType?: string;
  filename?: string;
}

// biome-ignore lint/suspicious/noExplicitAny: a JSON Schema carries no type, so the tool's author states it
export type ToolInput<S> = Infer<S, any>;

/**
 * A function that models may call. Its schema types `input`.
 *
 * @example
 * host.registerTool("weather", {
 *   description: "Gives a city's weather.",
 *   inputSchema: z.object({ city: z.string() }),
 *   execute: ({ city }) => forecastFor(city),
 * });
 */
export interface ToolDefinition<S extends Schema = Schema> {
  description: string;
  inputSchema: S;
  /** Returns text or JSON. To refuse, return a `Refusal` or throw a `LegateError` with a refusal code. */
  execute(input: ToolInput<S>, context: ToolContext): unknown;
  /** Whether a call that a crash interrupted may simply run again. */
  idempotent?: boolean;
  /** Whether it changes nothing. Only such tools are given to a `readOnly` agent. */
  readOnly?: boolean;
  /** Makes a call run in its place in the reply: after the calls before it, and before those after it. */
  ordered?: boolean;
  /** How long a call may work, not counting its waits for workers or people. Default 1,800,000. */
  timeoutMs?: number;
  /** Tools that it is useless without. A worker that is given this one by name gets those too, if its caller has them. */
  requires?: readonly string[];
  needsApproval?: boolean | ((input: ToolInput<S>, context: ToolContext) => boolean | Promise<boolean>);
  /** What an approver should know that the input does not show. It becomes the request's `note`. */
  approvalNote?(input: ToolInput<S>, context: ToolContext): string | undefined | Promise<string | undefined>;
  /** What the model can do instead of a call that was not approved. By default it is told to go on without it. */
  adviceIfDenied?: string;
  /** The resources that a call changes. The calling run holds them until it ends. */
  claims?(input: ToolInput<S>, context: ToolContext): readonly string[] | Promise<readonly string[]>;
  /** Decides what the model is shown of the tool's value, and is how a tool gives it files. */
  toModelOutput?(call: {
    toolCallId: string;
    input: ToolInput<S>;
    // biome-ignore lint/suspicious/noExplicitAny: it is whatever `execute` gave
    output: any;
  }): ModelOutput | PromiseLike<ModelOutput>;
  lifecycle?: ToolLifecycle;
  [showsFiles]?: true;
}

/**
 * A tool of the AI SDK, which has already been checked by the SDK's own types. It is known by the type of its schema,
 * which is a union of every kind, so a tool written in place cannot pass for one and escape its own check.
 */
type AiSdkToolWith<S> = [Extract<S, AiSdkSchema>] extends [never]
  ? never
  : [Extract<S, () => AiSdkSchema>] extends [never]
    ? never
    : { inputSchema: S };

/** What `registerTool` takes: a `ToolDefinition`, or any tool of the AI SDK 6 or 7. */
export type AnyTool<S extends Schema = Schema> = ToolDefinition<S> | AiSdkToolWith<S>;

/** What `registerTools` takes: tools by name, each typed by its own schema. */
export type Tools<Schemas extends Record<string, Schema>> = { [Name in keyof Schemas]: AnyTool<Schemas[Name]> };

/** Tools by name. */
// biome-ignore lint/suspicious/noExplicitAny: the tools of a set each have an input type of their own
export type ToolSet = Record<string, ToolDefinition<any>>;

/** How an agent's answer becomes typed `data`. */
export interface Extraction<S extends Schema = Schema> {
  schema: S;
  /** Further tries after the first pass. Default 2. */
  maxRetries?: number;
  /** Default 60,000. */
  timeoutMs?: number;
}

/** What an agent is asked: a task in words, or an object that fits its `inputSchema`. */
export type AgentInput<Input extends Schema = Schema> = string | (InferInput<Input> & object);

/**
 * An agent: a model with instructions and tools of its own, to which work can be handed.
 *
 * @example
 * host.registerAgentTool({ id: "critic", description: "Finds the flaws in a plan.", instructions: "Be strict." });
 */
export interface AgentDefinition<Data extends Schema = Schema, Input extends Schema = Schema>
  extends Confinement,
    CallSettings {
  id: string;
  /** For people to read. Defaults to `id`. */
  name?: string;
  /** Tells a calling model when to use this agent. */
  description: string;
  instructions: string;
  /** Names of the host's tools. Left out, the agent has its caller's. */
  tools?: readonly string[];
  /** Tools that neither it nor its descendants may have: names, patterns with a closing `*`, or `/regular expressions/`. */
  excludeTools?: readonly string[];
  /** Keeps it, and its descendants, to the tools that are marked `readOnly`. */
  readOnly?: boolean;
  /** Whether a call shares a run of the same task that is already at work. Default true. */
  join?: boolean;
  /** Gives it `ask_caller`, with which it pauses until its caller has answered a question. */
  canAsk?: boolean;
  /** Asks a person before the agent is started by a call. */
  needsApproval?: ToolDefinition<Input>["needsApproval"];
  /** A list is a model and its fallbacks. */
  model?: ModelChoice | readonly ModelChoice[];
  /** One of the host's `models` aliases. Ignored if the host has none of that name. */
  modelAlias?: string;
  provider?: string;
  /** Default 25. */
  maxSteps?: number;
  /** The most output tokens of each model call. */
  maxTokens?: number;
  temperature?: number;
  /** Default `{ task: string }`. */
  inputSchema?: Input;
  extraction?: Extraction<Data>;
}
