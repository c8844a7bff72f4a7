export { type ChatServer, type ChatServerOptions, startChatServer } from "./chat-server.ts";
export type { ScriptedFile, ScriptedMessage } from "./message.ts";
export { type ReplayModel, type ReplayOptions, replayModel } from "./replay/replay-model.ts";
export type {
  Reply,
  Script,
  ScriptedAnswer,
  ScriptedError,
  ScriptedFault,
  ScriptedRequest,
  ScriptedToolCall,
  ScriptedToolResult,
  ScriptFunction,
  ScriptOptions,
  ScriptRecord,
  ScriptStats,
} from "./script.ts";
export { type ScriptedModel, type ScriptedModelOptions, scriptedModel } from "./scripted-model.ts";
