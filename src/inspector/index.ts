export type { InspectorStatus } from "./api.ts";
export type { ApprovalList, RequestView, Verdict } from "./approvals.ts";
export type { ConversationItem, ConversationPage } from "./conversation.ts";
export type { EditList } from "./edits.ts";
export type { RunView } from "./runs.ts";
export { type Inspector, type InspectorOptions, startInspector } from "./server.ts";
export type { SessionPage } from "./sessions.ts";
