import { parseTree } from "jsonc-parser";
import { UsageError } from "../exit.ts";

export interface Item {
  /** What its worker is sent. */
  text: string;
  /** The item as JSON on one line. It is never parsed and written again, which would round long numbers. */
  json: string;
}

export function textItem(text: string): Item {
  return { text, json: JSON.stringify(text) };
}

/** Reads a list with an item on each line, as text or as JSON, or a list that is one JSON array. */
export function readList(list: string): Item[] {
  if (isJson(list)) {
    const root = parseTree(list);
    const nodes = root?.type === "array" ? (root.children ?? []) : root?.type === "object" ? [root] : undefined;
    if (nodes) return nodes.map(({ offset, length }) => jsonItem(list.slice(offset, offset + length)));
  }
  const lines = list.split(/\r\n?|\n/).map((line) => line.trim());
  const records = lines.filter((line) => line.startsWith("{") && isJson(line)).length;
  const isMostlyRecords = records * 2 > lines.filter(Boolean).length;
  return lines.flatMap((line, index) => {
    if (line === "") return [];
    if (isJson(line)) return /^["[{]/.test(line) ? jsonItem(line) : textItem(line);
    // Among records, any other line is a comment, a fence or a piece of a record, and no item to pay for.
    const isStray = isMostlyRecords || line === "{" || (records > 0 && line.startsWith("{"));
    if (!isStray) return textItem(line);
    throw new UsageError(`Line ${index + 1} of the list is not whole JSON. Give one item on each line, as jq -c does.`);
  });
}

function jsonItem(source: string): Item {
  if (source.startsWith('"')) return textItem(JSON.parse(source));
  const json = source.replace(/("[^"\\]*(?:\\.[^"\\]*)*")|\s+/g, "$1");
  return { text: json, json };
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
