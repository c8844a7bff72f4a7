export { createHandler, type Handler } from "./handler.ts";
export { chatSessionId } from "./ids.ts";
export type { CardOptions, ChatOptions, Client, HandlerOptions } from "./options.ts";
export type { WorkerProgress } from "./replies/parts.ts";
