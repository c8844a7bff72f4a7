import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { createScanner } from "jsonc-parser";
import { parseJson } from "../../core/json.ts";
import { limits } from "../../index.ts";
import { excessIn } from "../../schemas/json-text.ts";
import { UsageError } from "../exit.ts";
import { decode, readBytes } from "../input.ts";
import { number } from "../terminal/figures.ts";
import { shellWord } from "../terminal/text.ts";
import { warn } from "../terminal/warnings.ts";
import { readTable, whyTable } from "./table.ts";

export type ListFormat = "csv" | "lines";

const mostItems = 1_000_000;
/** Each row of a table repeats the names of its columns, so the items can be larger than their file. */
const mostChars = 4 * limits.fileBytes;
const tableName = /\.[ct]sv$/i;
const listName = /\.(?:jsonl?|ndjson|txt)$/i;

export interface Item {
  /** What its worker is sent. */
  text: string;
  /** The item as JSON on one line. It is never parsed and written again, which would round long numbers. */
  json: string;
}

/** The items among the arguments, and then those that are piped in. */
export async function readItems(words: string[], format: ListFormat | undefined): Promise<Item[]> {
  const items = words.filter((word) => word !== "-" && word.trim()).map(textItem);
  let chars = 0;
  function take(item: Item): void {
    chars += item.text.length;
    if (items.push(item) > mostItems || chars > mostChars) {
      throw new UsageError(`The list is over ${number(mostItems)} items or ${number(mostChars)} characters. Split it.`);
    }
    if (item.text.length > limits.taskChars) {
      throw new UsageError(
        `Item ${items.length - 1} is over ${number(limits.taskChars)} characters. Name a file instead.`,
      );
    }
  }
  if (words.includes("-") || (words.length === 0 && !process.stdin.isTTY)) {
    const list = decode(await readBytes(), "The list", true);
    if (format === "csv") readTable(list, (row) => take(jsonItem(JSON.stringify(row))));
    else if (isOneValue(list.trim())) for (const element of elementsOf(list.trim())) take(jsonItem(element));
    else {
      if (!format) await refuseTable(list);
      readLines(list, take);
    }
  } else if (format) throw new UsageError("--format is about stdin. Pipe the list in, as in: < list.csv");
  else warnOfListFile(words);
  if (items.length > 0) return items;
  throw new UsageError("There are no items. Give them after the task, or pipe in one on each line.");
}

/** It is no error, since a file's name is an ordinary item, and a glob may match one file alone. */
function warnOfListFile([name = "", ...others]: string[]): void {
  const isTable = tableName.test(name);
  if (others.length > 0 || !(isTable || listName.test(name)) || !existsSync(name)) return;
  const command = `legate each "<task>" ${isTable ? "--format csv " : ""}< ${shellWord(name)}`;
  warn(`The only item is the name ${name}. If that file holds the list, pipe it in: ${command}`);
}

/** Read by lines, a table's header would be an item, and a value with a line break several. */
async function refuseTable(list: string): Promise<void> {
  const firstLines = list.trimStart().split(/[\r\n]+/, 20);
  if (firstLines.some((line) => /^\s*[[{]/.test(line) && isJson(line))) return;
  // Only its name tells a table of one column, and only some systems give the name.
  const isNamed = tableName.test(await realpath("/dev/stdin").catch(() => ""));
  const why = whyTable(list) ?? (isNamed && "it comes from a CSV or TSV file");
  if (!why) return;
  throw new UsageError(
    `The list looks like a table, since ${why}. Add --format csv if its first row names the columns, or --format lines if each line is an item.`,
  );
}

function readLines(list: string, take: (item: Item) => void): void {
  let [lineNumber, lines, records] = [0, 0, 0];
  const firstBroken: { record?: number; other?: number } = {};
  for (const [whole] of list.matchAll(/[^\r\n]*(?:\r\n?|\n|$)/g)) {
    const line = whole.trim();
    lineNumber++;
    if (line === "") continue;
    lines++;
    const isWhole = /^["[{]/.test(line) && isJson(line);
    if (line === "{" || /^```\w*$/.test(line)) throw brokenLine(lineNumber);
    if (!isWhole) firstBroken[line.startsWith("{") ? "record" : "other"] ??= lineNumber;
    else if (line.startsWith("{")) records++;
    take(isWhole ? jsonItem(line) : textItem(line));
  }
  // Among records, any other line is a comment or a piece of a record, and no item to pay for.
  const stray = (records > 0 && firstBroken.record) || (records * 2 > lines && firstBroken.other);
  if (stray) throw brokenLine(stray);
}

function brokenLine(lineNumber: number): UsageError {
  return new UsageError(`Line ${lineNumber} of the list is not whole JSON. Give one item on each line, as jq -c does.`);
}

/** The source of each element of a JSON array, or of an object as a whole. */
function* elementsOf(json: string): Iterable<string> {
  if (json.startsWith("{")) return yield json;
  const scanner = createScanner(json, true);
  for (let start = 1, depth = 0; scanner.getPosition() < json.length; ) {
    scanner.scan();
    const at = scanner.getTokenOffset();
    const mark = json.charAt(at);
    if ("[{".includes(mark)) depth++;
    else if ("]}".includes(mark)) depth--;
    if (depth > 1 || (depth === 1 && mark !== ",")) continue;
    const element = json.slice(start, at).trim();
    if (element) yield element;
    start = at + 1;
  }
}

function textItem(text: string): Item {
  return { text, json: JSON.stringify(text) };
}

function jsonItem(source: string): Item {
  if (source.startsWith('"')) return textItem(JSON.parse(source));
  const json = source.replace(/("[^"\\]*(?:\\.[^"\\]*)*")|\s+/g, "$1");
  return { text: json, json };
}

/** Whether the list is one JSON array or object, and not one on each line. */
function isOneValue(list: string): boolean {
  const [firstLine = ""] = list.split(/[\r\n]/, 1);
  return /^[[{]/.test(list) && (firstLine === list || !isJson(firstLine)) && isJson(list);
}

function isJson(text: string): boolean {
  const excess = excessIn(text);
  if (excess) throw new UsageError(`The list holds ${excess}. Give one item on each line, as jq -c does.`);
  return parseJson(text) !== undefined;
}
