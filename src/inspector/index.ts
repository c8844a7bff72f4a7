export type { InspectorStatus, RunView } from "./api.ts";
export type { ConversationItem, ConversationPage } from "./conversation.ts";
export { type Inspector, type InspectorOptions, startInspector } from "./server.ts";
