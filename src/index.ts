export type { InputMessage, InputPart, ModelMessage } from "./content/types.ts";
export type { Clock } from "./core/clock.ts";
export type { PoolStats } from "./core/dispatcher.ts";
export type { JournalEntry, NoteKind, ReplyEntry, ResultEntry, WaitReason } from "./core/entries.ts";
export { type ErrorCode, isRefusal, LegateError, type Refusal, type RefusalCode } from "./core/errors.ts";
export type { ApprovalDecision, ApprovalRequest, EventListener, LegateEvent, Question } from "./core/events.ts";
export type { Hooks } from "./core/hooks.ts";
export type { Changes, CommandLimit } from "./core/lifecycle.ts";
export { limits } from "./core/limits.ts";
export type { Source } from "./core/messages.ts";
export { type FilePart, type Message, type Part, type TextPart, type ToolCall, textIn } from "./core/messages.ts";
export type {
  CallSettings,
  LanguageModelObject,
  ModelChoice,
  ModelFault,
  ModelInfo,
  ProviderApi,
  ProviderOptions,
  Reasoning,
  ToolChoice,
} from "./core/model.ts";
export type {
  AgentRunStatus,
  ArtifactRef,
  Budget,
  LegOptions,
  Outcome,
  RunPhase,
  RunSpec,
  StopReason,
  ToolExecution,
  WasteOptions,
  WasteSignal,
} from "./core/run.ts";
export { isResumable } from "./core/run.ts";
export type { JsonSchema, Schema } from "./core/schema.ts";
export { defaultSession } from "./core/session.ts";
export type { StoreProvider } from "./core/store.ts";
export type {
  AgentDefinition,
  AgentInput,
  AnyTool,
  Extraction,
  ModelOutput,
  ToolContext,
  ToolDefinition,
  ToolLifecycle,
  ToolSet,
  Tools,
} from "./core/tool.ts";
export type { TelemetryOptions } from "./core/tracing.ts";
export { addUsage, noUsage, type Usage } from "./core/usage.ts";
export type { AgentName, AgentToolOptions } from "./delegation/agent-tool.ts";
export type {
  DelegateCollectRequest,
  DelegateHandle,
  DelegateSpawnOptions,
  DelegationToolOptions,
} from "./delegation/background.ts";
export type { Batch, DelegateEachOptions, ItemOutcome } from "./delegation/batch.ts";
export type { ChecklistToolResult } from "./delegation/checklist.ts";
export type { ExternalTurn, ExternalTurnOptions, ListedTool } from "./delegation/external-turn.ts";
export type { AgentRunResult, IsolatedRunOptions } from "./delegation/isolated.ts";
export type { AiSdkTool } from "./delegation/tools-for.ts";
export type { TurnStream } from "./event-stream.ts";
export { Legate } from "./host.ts";
export type { RetryOptions } from "./loop/route.ts";
export type { McpCommandConfig, McpConnection, McpServerConfig, McpUrlConfig } from "./mcp/config.ts";
export { reasoningIn } from "./models/reasoning-text.ts";
export {
  AgentNetwork,
  type AgentNetworkOptions,
  type AgentNetworkRequest,
  type AgentNetworkResult,
} from "./network.ts";
export type * from "./operator.ts";
export type { LegateOptions } from "./options.ts";
export { acquireDelegationSlot, DelegationPool, type DelegationPoolOptions } from "./pool/pool.ts";
export type { RemoteAgentConfig } from "./remote/config.ts";
export { runWithNestedDelegationDepth } from "./runs/base/call-frames.ts";
export type { ResolvedModel, ResolverRequest, Resolvers } from "./runs/bindings/resolvers.ts";
export type { DelegateCollectResult, DelegateOutcome } from "./runs/control/collect.ts";
export type { AgentToolResult } from "./runs/control/summary.ts";
export type { Recovered } from "./runs/recovery/recover.ts";
export type { RunOverrides } from "./runs/start/plan.ts";
export type { BankOptions, Page, PageRequest } from "./runs/tools/artifacts.ts";
export type { Answerer, Approver } from "./runs/tools/ports.ts";
export type { GenerateResult } from "./runs/turns/generate.ts";
export type { ResumeOptions } from "./runs/turns/resume.ts";
export type { ChatMessage, GenerateOptions } from "./runs/turns/turn-plan.ts";
export type { ErasureRequest } from "./sessions/erase.ts";
export type { SessionEvent } from "./sessions/feed-reader.ts";
export type { SendOptions } from "./sessions/send.ts";
export type { Session, SessionOptions, SessionReply } from "./sessions/session.ts";
export type { AccountBudget, AccountInfo } from "./store/accounts.ts";
export type { ChecklistItem, ChecklistStatus } from "./store/checklists.ts";
export type { RunDetail, RunFilter, RunInfo } from "./store/queries.ts";
export type { TreeTotals } from "./store/trees.ts";
export type { Overview } from "./timeline/overview.ts";
export type { Mark, Span } from "./timeline/spans.ts";
export { type StatusWord, statusWord, whyStopped } from "./timeline/status-words.ts";
export type { ActiveRun, RunTimeline } from "./timeline/timelines.ts";
