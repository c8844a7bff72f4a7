// The manual's examples, and the scripted model that answers them. An example is a `ts` block of a page.
//
// A `text` block after it, straight away or after one line with the word "prints", is what it must print. With several,
// it runs once for each, in one folder. A comment before it gives the model's replies, in YAML:
//
//     <!-- script
//     Where is order 12:             words of a user's message, and then the replies that follow that message
//       - find_order: { number: 12 }   a tool call, or a list of calls
//       - "I found $result"            text, in which $result is the latest tool result
//     -->
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Reply, ScriptedRequest, ScriptFunction } from "legate/testing";
import { parse } from "yaml";

type Calls = Record<string, unknown>;
type PageScript = Record<string, (string | Calls | Calls[])[]>;

export interface Example {
  name: string;
  code: string;
  script: PageScript | undefined;
  /** What each run of it prints. */
  outputs: string[];
}

export const root = fileURLToPath(new URL("../..", import.meta.url));

export const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(root, "docs"), { recursive: true }).map((name) => `docs/${name}`),
]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));

const fenced = (language: string): string => `\`\`\`${language}\\n((?:(?!\`\`\`).*\\n)*)\`\`\`\\n`;
const scriptComment = "<!-- script\\n((?:(?!-->).*\\n)*)-->\\n+";
const outputBlocks = `((?:\\n(?:.*prints.*\\n\\n)?${fenced("text")})*)`;

export const examples: Example[] = pages.flatMap(({ path, text }) =>
  [...text.matchAll(new RegExp(`^(?:${scriptComment})?${fenced("ts")}${outputBlocks}`, "gm"))].map(
    ([, script, code = "", shown = ""], index) => ({
      name: `${path.replace(/\W/g, "-")}-${index + 1}`,
      code,
      script: script && parse(script),
      outputs: [...shown.matchAll(new RegExp(fenced("text"), "g"))].map(([, output = ""]) => output),
    }),
  ),
);

const plainReply = "This is a scripted reply. No real model was called.";

/** Answers as a page's comment says. `unused` holds the replies that no request has reached. */
export function playing(script: PageScript): { reply: ScriptFunction; unused: Set<string> } {
  const unused = new Set(Object.entries(script).flatMap(([words, list]) => list.map((_, step) => `${words} #${step}`)));
  const wordsIn = (text: string): string | undefined => Object.keys(script).find((words) => text.includes(words));
  function reply({ messages, toolResults }: ScriptedRequest): Reply {
    const at = messages.findLastIndex(({ role, text }) => role === "user" && wordsIn(text));
    const words = wordsIn(messages[at]?.text ?? "") ?? "";
    const step = messages.slice(at).filter(({ role }) => role === "assistant").length;
    const written = script[words]?.[step] ?? plainReply;
    unused.delete(`${words} #${step}`);
    if (typeof written === "string") return written.replace("$result", () => toolResults.at(-1)?.text ?? "");
    return {
      toolCalls: [written].flat().flatMap((calls) => Object.entries(calls).map(([name, input]) => ({ name, input }))),
    };
  }
  return { reply, unused };
}

/** For an example with no script: calls the first tool that is offered, once, with an input made from its schema. */
export function improvising(): ScriptFunction {
  let hasCalled = false;
  return ({ body, forbidTools }) => {
    const tool = body.tools?.[0]?.function;
    if (hasCalled || forbidTools || !tool) return plainReply;
    hasCalled = true;
    return { toolCalls: [{ name: tool.name, input: sampleOf(tool.parameters) }] };
  };
}

interface SampledSchema {
  type?: string;
  enum?: unknown[];
  items?: SampledSchema;
  required?: string[];
  properties?: Record<string, SampledSchema>;
}

function sampleOf({ type, enum: choices, items, required = [], properties }: SampledSchema = {}): unknown {
  if (choices) return choices[0];
  if (type === "object") return Object.fromEntries(required.map((name) => [name, sampleOf(properties?.[name])]));
  if (type === "array") return [sampleOf(items)];
  if (type === "number" || type === "integer") return 1;
  return type === "boolean" ? true : "example";
}
