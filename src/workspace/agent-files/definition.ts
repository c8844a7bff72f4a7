import { createHash } from "node:crypto";
import { invalid } from "../../core/checks.ts";
import { oneLine } from "../../core/text.ts";
import type { AgentDefinition } from "../../core/tool.ts";
import { readAgentText } from "./dialects.ts";
import { isFalse, isTrue, type Meaning, meaningOf } from "./field.ts";
import { toolAccess } from "./tool-access.ts";
import { builtInTools, toolNameFrom } from "./tool-names.ts";

/** An agent that was read from a file, ready for `registerAgentTool`. */
export interface FileAgent extends AgentDefinition {
  /** The file that it was read from. */
  path: string;
  /** Where it has fewer tools than its file asks for, and why. */
  notes: string[];
}

/** Reads the text of one agent file. `fileName` names an agent whose front matter does not. */
export function defineAgent(text: string, path: string, fileName: string): FileAgent {
  const { fields, body } = readAgentText(text, path);

  function textOf(meaning: Meaning): string | undefined {
    const field = fields.find(({ name, doubt }) => meaningOf(name) === meaning && doubt !== "in-dialogue");
    if (!field?.value) return undefined;
    // `description: [draft]` is a list to YAML, and a list of models gives the first choice first.
    const value = Array.isArray(field.value) && meaning === "model" ? field.value[0] : field.value;
    const parts = [value].flat();
    if (parts.every((part) => typeof part === "string")) return parts.join(", ").trim() || undefined;
    throw invalid(`${field.name} is not text; put it in quotes`);
  }

  function numberOf(meaning: Meaning, isValid: (value: number) => boolean, rule: string): number | undefined {
    const written = textOf(meaning);
    if (written === undefined || written === "null") return undefined;
    if (isValid(Number(written))) return Number(written);
    throw invalid(`${rule}, not "${oneLine(written, 40)}"`);
  }

  if (isTrue(textOf("disabled")) || isFalse(textOf("enabled")))
    throw invalid("it is disabled, or no model may call it");
  if (textOf("kind") === "remote") throw invalid("it is a remote agent, and only local ones are read");
  if (textOf("mode") === "primary") throw invalid('it is a primary agent; set "mode: all" to let others call it');
  // Claude Code writes the line breaks of an unquoted description as \n.
  const description = textOf("description")?.replace(/\\n(?=\\n|[\s<A-Z-]|user:|assistant:|$)/g, "\n");
  if (!description) throw invalid("it has no description; add one that says when to use the agent");

  const name = textOf("name") ?? fileName;
  const id = idFor(name, fileName);
  if (builtInTools.includes(id)) throw invalid(`${id} is the name of a built-in tool; rename the agent`);
  const modelAlias = textOf("model");
  const maxSteps = numberOf("steps", (n) => Number.isSafeInteger(n) && n > 0, "the step limit must be 1, 2, 3 or more");
  const temperature = numberOf("temperature", (n) => n >= 0 && n <= 2, "temperature must be from 0 to 2, like 0.3");
  const isolation = textOf("isolation")?.toLowerCase() ?? "none";
  if (isolation !== "worktree" && isolation !== "none")
    throw invalid(`isolation must be "worktree", not "${oneLine(isolation, 40)}"`);
  return {
    id,
    name,
    description,
    instructions: body || description,
    ...toolAccess(fields),
    ...(modelAlias && { modelAlias }),
    ...(maxSteps && { maxSteps }),
    ...(temperature !== undefined && { temperature }),
    ...(isolation === "worktree" && { isolation }),
    path,
  };
}

/** A name in another script leaves no letters for a tool name. */
function idFor(name: string, fileName: string): string {
  const usable = [name, fileName].find((candidate) => /[a-z]/i.test(candidate.normalize("NFKD")));
  return toolNameFrom(usable ?? `agent-${createHash("sha256").update(name).digest("hex").slice(0, 8)}`);
}
