// Whatever a model, a tool, a file or a store wrote goes through here before anyone's terminal gets it.
import { stripVTControlCharacters } from "node:util";

/** Controls, and the marks that reorder text. Tabs and line ends are harmless. */
const active = /(?![\t\n]|\r\n)[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

function spelledOut(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Text to read: escape sequences are dropped, and any other control is spelled out. */
export function safeText(text: string): string {
  return stripVTControlCharacters(text).replace(active, spelledOut);
}

/** Text to approve: nothing is dropped, and nothing stays invisible. */
export function fullyVisible(text: string): string {
  return text.replace(/(?![\n ])[\p{C}\p{Z}]/gu, spelledOut);
}

/** The start of a text, as one safe line. */
export function safeLine(text: string, length = 200): string {
  const characters = [...safeText(text.slice(0, length * 8).replace(/\s+/g, " ")).trim()];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("");
}

/** Parses back to the exact value. */
export function safeJson(json: string): string {
  return json.replace(active, spelledOut);
}

/** A word as a POSIX shell needs it. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${fullyVisible(word).replaceAll("'", String.raw`'\''`)}'`;
}
