import type { Runtime } from "../runtime.ts";

export type HostNode = Pick<Runtime, "assertOpen" | "lifetime" | "tasks" | "waits" | "listeners">;
