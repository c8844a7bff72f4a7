export type { McpCommandConfig, McpConnection, McpServerConfig, McpUrlConfig } from "./config.ts";
export { readMcpConfig } from "./config-file.ts";
export { type McpHandler, type McpHandlerOptions, mcpHandler } from "./server/handler.ts";
export { type McpService, type ServeMcpOptions, serveMcp } from "./server/serve.ts";
