// The scripted workers. Each knows which tools to call, and works out all that it says from their results.
import { extname } from "node:path";
import type { ScriptedAnswer, ScriptedRequest, ScriptedToolCall, ScriptedToolResult } from "../../../testing/index.ts";
import { counted, number } from "../../terminal/figures.ts";
import { withoutLineNumbers } from "../scene.ts";

export interface DemoWorker {
  task: string;
  /** What its finding is called in the answer. */
  heading: string;
  /** How long each of its replies takes. */
  paceMs: number;
  reply(request: ScriptedRequest): ScriptedAnswer;
}

const mostPages = 4;

interface Listing {
  entries: string[];
  /** More than there are entries, where pages are left unread. */
  total: number;
  /** What the tool says of the rest. */
  footer: string;
}

function listingOf(results: readonly { text: string }[]): Listing {
  const lines = results.flatMap(({ text }) => (/^No [a-z ]+\. Ignored files/.test(text) ? [] : text.split("\n")));
  const isFooter = (line: string): boolean => /^\[\d+-\d+ of \d+ .*\]$/.test(line);
  const entries = lines.filter((line) => !isFooter(line));
  const footer = lines.find(isFooter) ?? "";
  return { entries, footer, total: Number(/ of (\d+) /.exec(footer)?.[1] ?? entries.length) };
}

/** The whole of a short listing, or the first page of a long one. Gives the calls to make until that is in hand. */
function readListing(request: ScriptedRequest, name: string, input: object): Listing | ScriptedAnswer {
  const pages = request.messages.filter((message) => message.role === "tool" && message.toolName === name);
  if (pages.length === 0) return { toolCalls: [{ name, input }] };
  const failure = request.toolResults.find((result) => result.isError && result.toolName === name);
  if (failure) return { text: gaveUp(failure) };
  const listing = listingOf(pages);
  const { entries, total } = listing;
  const isWorthReading = total <= entries.length * mostPages && pages.length <= mostPages;
  if (entries.length >= total || !isWorthReading) return listing;
  return { toolCalls: [{ name, input: { ...input, offset: entries.length } }] };
}

function gaveUp({ toolName, json }: ScriptedToolResult): string {
  if (/timeout|abort|cancel/i.test(json.error)) return `Unknown: ${toolName} needs longer here than the demo gives it.`;
  return `Unknown: ${String(json.error).split("\n")[0]}`;
}

function commonest(names: readonly string[], most: number): string {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  const ranked = [...counts].sort((a, b) => b[1] - a[1]).slice(0, most);
  return ranked.map(([name, count]) => `${name} (${number(count)})`).join(", ");
}

/** Entries of the form `path (count)`, largest first. */
function ranked(entries: readonly string[]): { path: string; count: number }[] {
  return entries
    .map((entry) => /^(.*) \((\d+)\)$/.exec(entry) ?? [])
    .map(([, path = "", count = 0]) => ({ path, count: Number(count) }))
    .sort((a, b) => b.count - a.count);
}

export const mapper: DemoWorker = {
  task: "Map the files and folders",
  heading: "Files",
  paceMs: 1300,
  reply(request) {
    // It oversteps on purpose, to show a refusal.
    const handOff: ScriptedToolCall = { name: "delegate_task", input: { task: "Map the files for me" } };
    if (request.step === 0) return { toolCalls: [handOff] };
    const listing = readListing(request, "list_files", {});
    if (!("entries" in listing)) return listing;
    const { entries, total, footer } = listing;
    if (total === 0) return { text: "None." };
    if (entries.length < total) {
      const largest = /path: (.*)\]$/.exec(footer)?.[1]?.split(", ").slice(0, 4).join(", ");
      return { text: `${counted(total, "file")}${largest ? `\nlargest folders: ${largest}` : ""}` };
    }
    const kinds = entries.map((path) => extname(path) || "no extension");
    const folders = entries.flatMap((path) => /^[^/]+\//.exec(path)?.[0] ?? []);
    const lines = [`${counted(total, "file")}: ${commonest(kinds, 4)}`, folders[0] && `in ${commonest(folders, 4)}`];
    return { text: lines.filter(Boolean).join("\n") };
  },
};

const measurer: DemoWorker = {
  task: "Find the longest files",
  heading: "Size",
  paceMs: 1600,
  reply(request) {
    const listing = readListing(request, "search_files", { pattern: "^", filesOnly: true });
    if (!("entries" in listing)) return listing;
    const files = ranked(listing.entries);
    if (files.length === 0) return { text: "No text to measure." };
    const lines = files.reduce((sum, { count }) => sum + count, 0);
    const among = files.length < listing.total ? `the first ${number(files.length)} of ` : "";
    const longest = files.slice(0, 2).map(({ path, count }) => `${path} (${number(count)})`);
    const extent = `${counted(lines, "line")} in ${among}${counted(listing.total, "text file")}`;
    return { text: `${extent}\nlongest: ${longest.join(", ")}` };
  },
};

const reader: DemoWorker = {
  task: "Say what this project is",
  heading: "About",
  paceMs: 800,
  reply({ step, toolResults: [result] }) {
    if (!result) return { toolCalls: [{ name: "list_files", input: { glob: "[Rr][Ee][Aa][Dd][Mm][Ee]*" } }] };
    if (result.isError) return { text: gaveUp(result) };
    if (step === 1) {
      const path = listingOf([result]).entries.find((name) => !name.includes("/"));
      return path
        ? { toolCalls: [{ name: "read_file", input: { path, limit: 60 } }] }
        : { text: "There is no README." };
    }
    const prose = withoutLineNumbers(result.text)
      .split(/\n\s*\n/)
      .find((paragraph) => /^[*_>\s]*\p{L}[^\n]*(?:$|\n(?![=-]{3}))/u.test(paragraph));
    const words = prose
      ?.replace(/\[Lines \d.*$|\]\([^)]*\)|[[*`>]/g, "")
      .replace(/\s+/g, " ")
      .trim();
    const opening = words && /^.{1,160}?[.!?。](?=\s|$)|^.{1,160}/u.exec(words)?.[0];
    return { text: opening ? `"${opening}" (from the README)` : "The README has no opening paragraph." };
  },
};

/** A note opens a line or a comment, or has a colon. The bare word in a sentence is none. */
export const marker = /(?:^|\/\/|[#*;-])\s*(?:TODO|FIXME)\b|\b(?:TODO|FIXME)[:(]/;

export const noteFinder: DemoWorker = {
  task: "Count the notes left to do",
  heading: "To do",
  paceMs: 600,
  reply({ toolResults: [result] }) {
    if (!result) return { toolCalls: [{ name: "search_files", input: { pattern: marker.source } }] };
    if (result.isError) return { text: gaveUp(result) };
    // It gives only the count, and leaves the lines themselves in its report.
    const { total } = listingOf([result]);
    return { text: `${total === 0 ? "No line" : counted(total, "line")} marked TODO or FIXME` };
  },
};

/** In the order that they are started. */
export const demoWorkers: readonly DemoWorker[] = [mapper, measurer, reader, noteFinder];
