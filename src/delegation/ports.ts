import type { StartPorts } from "../runs/start/launch.ts";
import type { ToolPorts } from "../runs/tools/ports.ts";

/** What delegation needs of its host: to start runs, to wait for them, and to call tools as a model would. */
export type DelegationPorts = StartPorts & ToolPorts;
