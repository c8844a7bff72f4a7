import type { ElicitRequestFormParams, ElicitResult } from "@modelcontextprotocol/client";
import type { JsonSchema } from "../../core/schema.ts";
import { clip } from "../../core/text.ts";
import type { AskPerson } from "../../core/tool.ts";
import { compileSchema } from "../../schemas/compile.ts";

const skip = "skip";
const mostTries = 3;
const mostFields = 20;

/** Puts a server's form to a person, one field a question. */
export async function fillIn(form: ElicitRequestFormParams, speaker: string, ask: AskPerson): Promise<ElicitResult> {
  const heading = speaker + clip(form.message, 4_000);
  const { properties, required = [] } = form.requestedSchema;
  const fields = Object.entries<JsonSchema>(properties);
  if (fields.length > mostFields) return { action: "cancel" };
  if (fields.length === 0) {
    const said = await ask({ question: heading, choices: ["yes", "no"] });
    if (said === undefined) return { action: "cancel" };
    return truthOf(said) === true ? { action: "accept", content: {} } : { action: "decline" };
  }
  const content: [string, unknown][] = [];
  for (const [name, field] of fields) {
    const label = [field.title ?? name, field.description].filter(Boolean).join(": ");
    const filled = await askFor(field, `${heading}\n${clip(label, 1_000)}`, ask);
    if (!filled) return { action: "cancel" };
    const value = filled.value ?? (required.includes(name) ? undefined : field.default);
    if (value !== undefined) content.push([name, value]);
    else if (required.includes(name)) return { action: "decline" };
  }
  return { action: "accept", content: Object.fromEntries(content) as ElicitResult["content"] };
}

/** Nothing if no fitting answer can be had, and no `value` if the person skips the field. */
async function askFor(field: JsonSchema, question: string, ask: AskPerson): Promise<{ value?: unknown } | undefined> {
  const { check } = await compileSchema(field);
  const isList = field.type === "array";
  const options = optionsOf(isList ? (field.items as JsonSchema) : field);
  const labels = [...options.keys()];
  const choices = isList || labels.length === 0 ? undefined : [...labels, skip];
  const hint = choices ? "" : ` (${isList ? `any of ${labels.join(", ")}; ` : ""}or "${skip}")`;
  const read = (said: string): unknown =>
    options.get(said.trim()) ?? (field.type === "boolean" ? truthOf(said) : said.trim());
  let problem = "";
  for (let tries = 0; tries < mostTries; tries++) {
    const said = await ask({ question: question + hint + problem, choices });
    if (said === undefined) return undefined;
    if (!options.has(said) && ["", skip].includes(said.trim().toLowerCase())) return {};
    const checked = await check(isList ? said.split(",").map(read) : read(said));
    if (checked.ok) return { value: checked.value };
    problem = `\nThat did not fit: ${checked.problem}`;
  }
  return undefined;
}

/** A field's values by the words that a person is shown for them. */
function optionsOf(field: JsonSchema): Map<string, unknown> {
  if (field.type === "boolean") return new Map(Object.entries({ yes: true, no: false }));
  const titled = (field.oneOf ?? field.anyOf ?? []) as { const: string; title: string }[];
  const plain = ((field.enum ?? []) as string[]).map((value): [string, unknown] => [value, value]);
  return new Map([...plain, ...titled.map((option): [string, unknown] => [option.title, option.const])]);
}

function truthOf(said: string): boolean | undefined {
  if (/^\s*(?:y|yes|true)\s*$/i.test(said)) return true;
  return /^\s*(?:n|no|false)\s*$/i.test(said) ? false : undefined;
}
