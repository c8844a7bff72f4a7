import type { Model } from "../core/model.ts";

/** The part of a model that makes its calls, which is loaded by the first of them. */
export type Wire = Pick<Model, "call">;
