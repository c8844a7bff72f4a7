import type { HandleExpiry } from "../control/handle-expiry.ts";
import type { ToolPorts } from "../tools/ports.ts";

/** What a run needs of its host while it executes. */
export interface ExecutionPorts extends ToolPorts {
  readonly handles: HandleExpiry;
}
