import type { InputMessage, InputPart } from "../../content/types.ts";
import { invalid } from "../../core/checks.ts";
import type { EventListener } from "../../core/events.ts";
import type { Message, Part } from "../../core/messages.ts";
import type { Budget, RunSpec } from "../../core/run.ts";
import type { Schema } from "../../core/schema.ts";
import { labelOf } from "../../core/text.ts";
import type { GivenFile } from "../../store/files.ts";
import type { Caller } from "../base/caller.ts";
import { joinAccount, needsAccount } from "../start/host-caller.ts";
import type { StartPorts } from "../start/launch.ts";
import { callSettingsOf, type Plan, type RunOverrides } from "../start/plan.ts";
import { fileOwnerOf } from "../tools/files.ts";

/** A message of an earlier turn that the application keeps. */
export interface ChatMessage {
  role: "user" | "assistant" | "system";
  content: string;
}

/** What `generate` and `stream` take. */
export interface GenerateOptions<Output extends Schema = Schema> extends RunOverrides {
  /** The request: text, or the AI SDK's text, image and file parts. */
  input: string | { text: string } | readonly InputPart[];
  systemPrompt?: string;
  temperature?: number;
  /** Names the turn within its session. A repeat gets the same one. */
  key?: string;
  account?: string;
  sessionId?: string;
  /** Added to the tool context of the whole tree. */
  context?: Record<string, unknown>;
  /** Default: all of the host's. */
  tools?: readonly string[];
  /** Binds the whole tree. */
  excludeTools?: readonly string[];
  /** Earlier turns that the application keeps. */
  messages?: readonly (ChatMessage | InputMessage)[];
  /** The `runId` of an earlier turn to carry on. */
  continueFrom?: string;
  abortSignal?: AbortSignal;
  budget?: Budget;
  /** Keeps the turn going until the model has been handed every background worker's outcome. */
  awaitDelegates?: boolean;
  /** Makes the turn end with `data` that fits this schema. */
  output?: Output;
}

/** What a network changes about its turn. */
export interface TurnExtras {
  listener?: EventListener;
  agentId?: string;
  /** Keys in the catalog, taken as they are. */
  toolKeys?: readonly string[];
}

/** The words of a turn's input, without its files. */
export function wordsOf(input: GenerateOptions["input"]): string {
  if (typeof input === "string") return input;
  if (!Array.isArray(input)) return (input as { text: string }).text;
  return (input as InputPart[]).flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** `earlier` is the turn that this one continues, whose settings hold wherever it gives none. */
export async function planTurn(
  ports: StartPorts,
  caller: Caller,
  options: GenerateOptions,
  extras: TurnExtras,
  earlier?: RunSpec,
): Promise<Plan> {
  const { catalog, routes } = ports.binder;
  const task = wordsOf(options.input);
  const content = Array.isArray(options.input) || options.messages ? await contentOf(caller, options) : undefined;
  if (task.trim() === "" && !content?.input?.length) throw invalid("The input is blank. Give some text, or a file.");
  // Not an error, since one list may serve hosts with different tools.
  for (const name of options.excludeTools ? catalog.select(options.excludeTools).unknown : [])
    ports.node.listeners.warnOnce(
      `excludeTools names "${name}", which matches none of this host's tools. Check its spelling.`,
    );
  const wantedTools = options.tools ?? earlier?.wantedTools;
  // A release may have removed a tool that the earlier turn named.
  const named = options.tools ? catalog.require(options.tools) : wantedTools && catalog.select(wantedTools).tools;
  const system = [options.systemPrompt ?? earlier?.ownSystem ?? earlier?.system, ...(content?.system ?? [])]
    .filter(Boolean)
    .join("\n\n");
  return {
    settings: {
      kind: "turn",
      agentId: extras.agentId ?? "supervisor",
      label: labelOf(task || "(a file)"),
      task,
      input: content?.input,
      system: system || undefined,
      ownSystem: options.output && system,
      history: content?.history,
      call: callSettingsOf(options, earlier && { ...earlier.call, toolChoice: undefined }),
      maxSteps: options.maxSteps ?? 50,
      maxOutputTokens: options.maxTokens,
      temperature: options.temperature,
      timeLimitMs: options.turnTimeoutMs,
      stallTimeoutMs: options.stallTimeoutMs,
      awaitDelegates: options.awaitDelegates,
      wantedTools,
      isRouter: extras.toolKeys && true,
    },
    models: routes.choose(earlier?.models.map((model) => routes.recall(model)) ?? caller.models, options),
    tools: extras.toolKeys ?? named ?? caller.lineage.tools,
    excludeTools: options.excludeTools ?? earlier?.excluded,
    extraction: options.output && { schema: options.output },
    files: content?.files,
    hasFiles: earlier?.hasFiles,
    key:
      options.key === undefined
        ? undefined
        : { name: options.key, asked: ["turn", content?.input ?? task, content?.history, options.continueFrom] },
    budget: options.budget,
    listener: extras.listener,
    streamed: extras.listener && true,
    stays: true,
  };
}

interface Content {
  /** Absent for an input that is one text. */
  input: Part[] | undefined;
  history: Message[] | undefined;
  system: string[];
  files: GivenFile[];
}

async function contentOf(caller: Caller, { input, messages }: GenerateOptions): Promise<Content> {
  // A file's id depends on whose it is.
  if (needsAccount(caller)) await joinAccount(caller);
  const owner = fileOwnerOf(caller);
  const own = Array.isArray(input) ? (await import("../../content/parts.ts")).partsFrom(input, owner) : undefined;
  const earlier = messages && (await import("../../content/from-messages.ts")).messagesFrom(messages, owner);
  return {
    input: own && (own.files.length > 0 || own.parts.length > 1) ? own.parts : undefined,
    history: earlier?.messages,
    system: earlier?.system ?? [],
    files: [...(earlier?.files ?? []), ...(own?.files ?? [])],
  };
}
