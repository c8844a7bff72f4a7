import type { Reply } from "../../src/server/wire.ts";
import type { Block, CacheRules, Tokens } from "../cache.ts";

/** One provider's protocol and cache. `Body` is its request, as far as the simulation reads it. */
export interface Api<Body = never> {
  label: string;
  /** A real model's id, since clients choose their caching by it. The replies are scripted all the same. */
  modelId: string;
  rules: CacheRules;
  /** Throws where the provider would refuse the request. */
  blocksOf(body: Body): Block[];
  whole(reply: Reply, id: string, tokens: Tokens): object;
  events(reply: Reply, id: string, tokens: Tokens): string[];
}

export const callText = (name: string, input: unknown): string => `${name} ${JSON.stringify(input)}`;
