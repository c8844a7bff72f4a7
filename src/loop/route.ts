import type { Model, ModelInfo } from "../core/model.ts";
import type { Gate } from "./gate.ts";

export interface RetryOptions {
  /** Default 4. */
  maxRetries?: number;
  /** The first wait, which doubles with each try. Default 250. */
  baseDelayMs?: number;
}

/** A model with all that a host knows of it. */
export interface Route {
  model: Model;
  info: ModelInfo;
  gate: Gate;
  retry: Required<RetryOptions>;
  /** Whether it is a live object, which no other node can name. */
  local: boolean;
}
