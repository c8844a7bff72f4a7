import { stripVTControlCharacters } from "node:util";
import { isScalar, Lexer, Parser, parseDocument } from "yaml";
import { invalid } from "../../core/checks.ts";
import { workspaceLimits } from "../limits.ts";
import { type Field, limitsTools, meaningOf, type Value } from "./field.ts";
import { type Entry, speaker, splitEntries } from "./loose-entries.ts";

export interface AgentText {
  fields: Field[];
  body: string;
}

const delimiter = /^-{3,}\s*$/;

export function parseAgentText(text: string): AgentText {
  const lines = text.split(/\r\n?|\n/);
  const open = lines.findIndex((line) => !/^(?:<!--.*-->)?$/.test(line.trim()));
  if (!delimiter.test(lines[open]?.trim() ?? "")) {
    throw invalid("it has no front matter; an agent file begins with a line of ---");
  }
  const close = lines.findIndex((line, index) => index > open && delimiter.test(line));
  if (close === -1) throw invalid("the front matter is never closed");
  const source = lines
    .slice(open + 1, close)
    .map((line) => line.trimEnd())
    .join("\n");
  if (source.length > workspaceLimits.frontMatterChars) {
    const limit = `${workspaceLimits.frontMatterChars} characters`;
    throw invalid(`the front matter is over ${limit}; move long text below it`);
  }
  // Pasted text brings unseen characters, which YAML would take for a part of a key.
  const matter = stripVTControlCharacters(source)
    .replace(/[\u00a0\u202f]/g, " ")
    .replace(/[\0\u200b\ufeff]/g, "");
  const fields = strictFields(matter) ?? splitEntries(matter, open + 2).map(looseField);
  refuseStrandedLimits(lines, close + 1, fields);
  const body = lines.slice(close + 1).join("\n");
  return { fields, body: body.trim() };
}

/** The YAML library recurses, and at the end of the stack V8 can abort the process rather than throw. */
function nestsTooDeep(source: string): boolean {
  const parser = new Parser();
  for (const token of new Lexer().lex(source)) {
    Array.from(parser.next(token));
    if (parser.stack.length > workspaceLimits.frontMatterDepth) return true;
  }
  return false;
}

function parseYaml(source: string): Value | undefined {
  if (nestsTooDeep(source)) return undefined;
  try {
    const document = parseDocument(source, { schema: "failsafe", logLevel: "error", prettyErrors: false });
    if (document.errors.length > 0) return undefined;
    const description = document.get("description", true);
    // YAML would end "Fixes bug #12 and others" at the #.
    if (isScalar(description) && description.type === "PLAIN" && /^\S/.test(description.comment ?? "")) {
      description.value = `${description.value} #${description.comment}`;
    }
    return document.toJS({ mapAsMap: true });
  } catch {
    // An alias that leads nowhere, as in `tools: *all`, or too many aliases.
    return undefined;
  }
}

/** The fields of front matter that is YAML by design. Dialogue can be valid YAML by accident. */
function strictFields(matter: string): Field[] | undefined {
  const map = parseYaml(matter);
  if (!(map instanceof Map)) return undefined;
  const fields = [...map].map(([name, value]) => ({ name: String(name), value }));
  return fields.some(({ name }) => speaker.test(`${name}:`) || !/^[\w-]+$/.test(name)) ? undefined : fields;
}

function looseField({ name, lines, doubt, lineNumber }: Entry): Field {
  const isDescription = meaningOf(name) === "description";
  const source = lines.join("\n").replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length));
  const parsed = parseYaml(`${isDescription ? "description" : "value"}: ${source}`);
  const [value] = parsed instanceof Map && parsed.size === 1 ? parsed.values() : [];
  if (isDescription) return { name, value: typeof value === "string" ? value : prose(lines), doubt };
  if (value !== undefined) return { name, value, doubt };
  const written = lines.map((line) => line.replace(/(?:^|\s)#.*/, "").trim()).filter(Boolean);
  const isList = written.every((line) => line.startsWith("- "));
  if (isList) return { name, value: written.map((line) => line.slice(2)), doubt };
  if (written.length > 1 && (limitsTools(name) || meaningOf(name) === "hooks")) {
    throw invalid(`${name} on line ${lineNumber} is not valid YAML; check its indentation`);
  }
  return { name, value: written.join(" "), doubt };
}

/** A description as its author meant it, where YAML has no reading. */
function prose(lines: string[]): string {
  const text = lines
    .map((line) => line.trim())
    .join("\n")
    .trim();
  return text.replace(/^[|>][+-]?\n/, "").replace(/^(["'])([\s\S]*)\1$/, "$2");
}

/** A --- within a description ends the front matter early, and would leave the limits after it unread. */
function refuseStrandedLimits(lines: string[], bodyStart: number, fields: Field[]): void {
  const known = new Set(fields.map(({ name }) => meaningOf(name)));
  let fenced = false;
  let stranded: string | undefined;
  for (const [index, line] of lines.slice(bodyStart).entries()) {
    if (/^\s*(?:```|~~~)/.test(line)) fenced = !fenced;
    if (fenced) continue;
    const name = /^([a-z][\w-]*):/.exec(line)?.[1];
    if (name && limitsTools(name) && !known.has(meaningOf(name))) stranded = `${name} on line ${bodyStart + index + 1}`;
    else if (line.startsWith("#")) stranded = undefined;
    else if (stranded && delimiter.test(line)) {
      const mend = "move it up, or put it in a code fence if it is an example";
      throw invalid(`${stranded} is below the --- that ends the front matter; ${mend}`);
    }
  }
}
