import { invalid } from "../../core/checks.ts";
import { type Field, limitsTools, meaningOf } from "./field.ts";

/** A field before its value is parsed. The first of its lines is what follows the colon. */
export interface Entry extends Pick<Field, "name" | "doubt"> {
  lines: string[];
  lineNumber: number;
}

export const speaker = /^\s*(?:- )?\**(?:user|assistant|human|ai|claude)\**\s?:/i;
const fieldStart = /^(\s*)["']?([a-z][\w-]*(?: tools)?)["']?\s*[:=：](.*)$/is;
const withoutColon = /^()(tools|disallowedTools|allowed-tools)\s(.*)$/s;

/** Cuts front matter that is not valid YAML into fields, telling them from the prose of a description. */
export function splitEntries(matter: string, firstLineNumber: number): Entry[] {
  const margin = /^[ \t]*(?=\S)/m.exec(matter)?.[0] ?? "";
  const lines = matter.split("\n").map((line) => (line.startsWith(margin) ? line.slice(margin.length) : line));
  const quoted = quotedLines(lines);
  const spoken = lines.map((line, index) => !quoted.has(index) && speaker.test(line));
  const lastSpoken = spoken.lastIndexOf(true);
  const entries: Entry[] = [];
  let current: Entry | undefined;
  let description: Entry | undefined;
  let hasDialogue = false;
  /** The entries since the description last spoke. If it speaks again, they may have been part of it. */
  const interrupting: Entry[] = [];

  for (const [index, line] of lines.entries()) {
    const lineNumber = firstLineNumber + index;
    const isNested = /^\s/.test(line) && /^(?:[|>{[#].*)?$/.test(current?.lines[0] ?? "-");
    if (quoted.has(index) || isNested || line.trim() === "") {
      current?.lines.push(line);
      continue;
    }
    if (spoken[index] && description) {
      for (const entry of interrupting.splice(0)) entry.doubt = hasDialogue ? "in-dialogue" : "beside-dialogue";
      hasDialogue = true;
      current = description;
      current.lines.push(line);
      continue;
    }
    if (description && line.startsWith("<example")) current = description;
    const [, indent, name, rest = ""] = fieldStart.exec(line) ?? withoutColon.exec(line) ?? [];
    const inProse = current !== undefined && current === description;
    if (name && startsField(name, rest, Boolean(indent), inProse)) {
      const doubtful = current?.doubt !== undefined && limitsTools(current.name);
      const borders = inProse ? hasDialogue || indent || hasLooseEnd(current?.lines ?? []) : doubtful;
      current = { name, lines: [rest.trim()], lineNumber, doubt: borders ? "beside-dialogue" : undefined };
      if (description) interrupting.push(current);
      else if (meaningOf(name) === "description") description = current;
      entries.push(current);
    } else if (inProse || /^(?:[\s#\]}]|- )/.test(line) || (current && !meaningOf(current.name))) {
      current?.lines.push(line);
    } else if (description && index < lastSpoken) {
      description.lines.push(line);
    } else {
      const mend = "if the instructions begin there, put a line of --- above them";
      throw invalid(`line ${lineNumber} is not a "key: value" field; ${mend}`);
    }
  }
  return entries;
}

/** Within a description, "Context: a red build" and a web address are prose, and "color: teal" is a field. */
function startsField(name: string, rest: string, indented: boolean, inProse: boolean): boolean {
  if (limitsTools(name)) return true;
  if (!inProse) return !indented || meaningOf(name) !== undefined;
  return !indented && (meaningOf(name) !== undefined || (/^[a-z]/.test(name) && !rest.startsWith("//")));
}

/** Whether prose stops where more of it is due: after a colon, or inside an example. */
function hasLooseEnd(lines: string[]): boolean {
  const text = lines.join("\n").trimEnd();
  return text.endsWith(":") || text.lastIndexOf("<example") > text.lastIndexOf("</example");
}

const enclosures = [
  /<(example|commentary)\b[^<>\n]*>(?:(?!<\1\b)[\s\S])*?<\/\1>/gi,
  /^```[^`]*^```/gm,
  /^description:[ \t]*(?:"(?:[^"\\]|\\[\s\S])*"|'(?:[^']|'')*')[ \t]*$/gim,
];

/** The lines that begin inside a closed example, code fence or quotation. They are text, whatever they look like. */
function quotedLines(lines: string[]): Set<number> {
  const text = lines.join("\n");
  const inside = new Uint8Array(text.length + 1);
  for (const enclosure of enclosures) {
    for (const match of text.matchAll(enclosure)) inside.fill(1, match.index + 1, match.index + match[0].length);
  }
  const quoted = new Set<number>();
  let start = 0;
  for (const [index, line] of lines.entries()) {
    if (inside[start]) quoted.add(index);
    start += line.length + 1;
  }
  return quoted;
}
