import type { HandleExpiry } from "../control/handle-expiry.ts";
import type { ToolPorts } from "../tools/ports.ts";
import type { RecentFolds } from "./folds.ts";

/** What a run needs of its host while it executes. */
export interface ExecutionPorts extends ToolPorts {
  readonly handles: HandleExpiry;
  readonly folds: RecentFolds;
}
