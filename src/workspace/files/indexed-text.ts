import { isUtf8 } from "node:buffer";
import { occurrences } from "./line-endings.ts";
import { bomOf, seenVersionOf, versionOf } from "./text-file.ts";

const blockBytes = 32 * 1024;

export interface Block {
  from: number;
  to: number;
  version: string;
  charsBefore: number;
  breaksBefore: number;
}

/** Where the lines and characters of one version of a file lie. It holds none of the text. */
export interface TextIndex {
  version: string;
  seenVersion: string;
  isUtf8: boolean;
  length: number;
  lines: number;
  blocks: Block[];
}

export function indexText(bytes: Buffer, version: string): TextIndex {
  const blocks: Block[] = [];
  let length = 0;
  let breaks = 0;
  for (let from = Buffer.byteLength(bomOf(bytes)), to = from; from < bytes.length; from = to) {
    to = Math.min(from + blockBytes, bytes.length);
    // A block ends between characters, and a character has at most three bytes after its first.
    for (let extra = 0; extra < 3 && (bytes[to] ?? 0) >> 6 === 0b10; extra++) to++;
    const part = bytes.subarray(from, to);
    blocks.push({ from, to, version: versionOf(part), charsBefore: length, breaksBefore: breaks });
    const text = part.toString();
    length += text.length;
    breaks += occurrences(text, "\n");
  }
  const lines = breaks + (length === 0 || bytes.at(-1) === 0x0a ? 0 : 1);
  return { version, seenVersion: seenVersionOf(bytes, version), isUtf8: isUtf8(bytes), length, lines, blocks };
}

/** A file's text, of which only the blocks that are asked for get fetched and decoded. */
export class IndexedText {
  readonly index: TextIndex;
  readonly #fetch: (block: Block) => Buffer | Promise<Buffer>;
  readonly #texts = new Map<Block, string>();

  constructor(index: TextIndex, fetch: (block: Block) => Buffer | Promise<Buffer>) {
    this.index = index;
    this.#fetch = fetch;
  }

  /** The offset of a line, counted from 1. Past the last line it is the end of the text. */
  async startOf(line: number): Promise<number> {
    if (line > this.index.lines) return this.index.length;
    const block = this.index.blocks.findLast(({ breaksBefore }) => breaksBefore < line - 1);
    if (!block) return 0;
    const text = await this.#textOf(block);
    let start = 0;
    for (let breaks = block.breaksBefore; breaks < line - 1; breaks++) start = text.indexOf("\n", start) + 1;
    return block.charsBefore + start;
  }

  async slice(from: number, to: number): Promise<string> {
    const { blocks, length } = this.index;
    const held = blocks.filter((block, at) => block.charsBefore < to && (blocks[at + 1]?.charsBefore ?? length) > from);
    const base = held[0]?.charsBefore ?? 0;
    return (await Promise.all(held.map((block) => this.#textOf(block)))).join("").slice(from - base, to - base);
  }

  async #textOf(block: Block): Promise<string> {
    const text = this.#texts.get(block) ?? (await this.#fetch(block)).toString();
    this.#texts.set(block, text);
    return text;
  }
}
