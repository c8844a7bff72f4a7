// A simulation of a provider's prompt cache, and of the bill that follows from it.
import { createHash } from "node:crypto";

/** One piece of a prompt, in the order that the provider reads them. */
export interface Block {
  kind: "tools" | "system" | "user" | "assistant" | "call" | "result" | "setting";
  text: string;
  /** Whether the request asks for the prompt to be cached up to here. */
  marked?: boolean;
}

export interface CacheRules {
  /** A shorter prefix is not cached. */
  leastTokens: number;
  /** How many positions each marker searches for an earlier write, counting its own. */
  lookBack: number;
  /** What a token costs to write, as a multiple of the input price. */
  writePrice: number;
}

export interface Tokens {
  uncached: number;
  written: number;
  read: number;
  output: number;
}

const dollarsPerMillion = { input: 3, output: 15 };
const readPrice = 0.1;

export const tokensIn = (text: string): number => Math.ceil(Buffer.byteLength(text) / 4);

export function dollarsFor({ uncached, written, read, output }: Tokens, { writePrice }: CacheRules): number {
  const input = uncached + written * writePrice + read * readPrice;
  return (input * dollarsPerMillion.input + output * dollarsPerMillion.output) / 1e6;
}

export interface Prefix {
  hash: string;
  tokens: number;
  /** Calls that follow each other share a position, and so do results. */
  position: number;
  marked: boolean;
}

/** The prefix that ends with each block. */
export function prefixesOf(blocks: Block[]): Prefix[] {
  const hash = createHash("sha256");
  let [tokens, position] = [0, 0];
  return blocks.map(({ kind, text, marked = false }, index) => {
    const continuesRun = (kind === "call" || kind === "result") && blocks[index - 1]?.kind === kind;
    if (kind !== "setting") tokens += tokensIn(text);
    if (kind !== "setting" && !continuesRun) position++;
    return { hash: hash.update(`${kind}\0${text}\0`).copy().digest("base64"), tokens, position, marked };
  });
}

export class PromptCache {
  readonly #rules: CacheRules;
  readonly #entries = new Set<string>();

  constructor(rules: CacheRules) {
    this.#rules = rules;
  }

  /** Bills a prompt as it arrives. What it writes can be read only after `publish`. */
  bill(blocks: Block[]): { input: Omit<Tokens, "output">; publish(): void } {
    const { leastTokens, lookBack } = this.#rules;
    const prefixes = prefixesOf(blocks);
    const markers = prefixes.filter(({ marked, tokens }) => marked && tokens >= leastTokens);
    const isSearched = ({ position, tokens }: Prefix): boolean =>
      markers.some((marker) => marker.tokens >= tokens && marker.position - position < lookBack);
    const read = prefixes.findLast((prefix) => this.#entries.has(prefix.hash) && isSearched(prefix))?.tokens ?? 0;
    const cached = markers.at(-1)?.tokens ?? 0;
    return {
      input: { read, written: cached - read, uncached: (prefixes.at(-1)?.tokens ?? 0) - cached },
      publish: () => {
        for (const { hash, tokens } of markers) if (tokens > read) this.#entries.add(hash);
      },
    };
  }
}
