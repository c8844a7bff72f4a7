import type { StandardSchemaV1 } from "@standard-schema/spec";
import { LegateError, messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import type { Checked, CompiledSchema, JsonSchema, Schema } from "../core/schema.ts";
import { oneLine } from "../core/text.ts";
import { aiSdkValidator, isAiSdkSchema } from "./ai-sdk.ts";
import { forModel, own } from "./keywords.ts";
import { explainLongNumber, isLongNumber, roundedNumber } from "./long-numbers.ts";
import { mend } from "./mend.ts";
import { plainValidator, readPlainSchema } from "./plain.ts";
import { describeIssues, type Validate, type Verdict } from "./problems.ts";
import { inputJsonSchema, isExact, standardValidator } from "./standard.ts";

const compiled = new WeakMap<Schema, Promise<CompiledSchema>>();

/** Prepares a schema once: the JSON Schema that a model is shown, and a check of what the model sends back. */
export function compileSchema(schema: Schema): Promise<CompiledSchema> {
  if (typeof schema !== "function" && !isRecord(schema)) return Promise.reject(unusable(notASchema));
  let result = compiled.get(schema);
  if (!result) {
    result = compile(schema).catch((cause) => Promise.reject(unusable(reasonOf(cause), cause)));
    compiled.set(schema, result);
  }
  return result;
}

const notASchema = "it is not a zod, valibot or arktype schema, one of the AI SDK, nor a JSON Schema object";

/** Converters and validators recurse, for each level of a schema and in Ajv's case for each field. */
function reasonOf(cause: unknown): string {
  return /call stack/.test(messageOf(cause)) ? "it nests too deep, or an object has too many fields" : messageOf(cause);
}

function unusable(reason: string, cause?: unknown): LegateError {
  return new LegateError("invalid-input", `The schema cannot be used: ${oneLine(reason, 400)}.`, { cause });
}

/** An arktype schema is a function. */
function isStandard(schema: unknown): schema is StandardSchemaV1 {
  return (isRecord(schema) || typeof schema === "function") && "~standard" in schema;
}

async function compile(given: Schema): Promise<CompiledSchema> {
  if (isStandard(given)) return checker(await inputJsonSchema(given), standardValidator(given), isExact(given));
  const schema = typeof given === "function" ? given() : given;
  if (!isAiSdkSchema(schema) && schema !== given) throw new Error(notASchema);
  const json = readPlainSchema((isAiSdkSchema(schema) ? await schema.jsonSchema : schema) as JsonSchema);
  const ownRules = isAiSdkSchema(schema) && aiSdkValidator(schema);
  return checker(json, ownRules || (await plainValidator(json)), !ownRules);
}

function checker(standard: JsonSchema, validate: Validate, exact: boolean): CompiledSchema {
  const json = forModel(standard);

  /** A transform that throws, as `new URL()` does, has rejected its input like any other rule. */
  function attempt(value: unknown): Verdict | Promise<Verdict> {
    try {
      const verdict = validate(value);
      return verdict instanceof Promise ? verdict.catch(thrownVerdict) : verdict;
    } catch (thrown) {
      return thrownVerdict(thrown);
    }
  }

  function secondChance(first: Verdict, value: unknown): Checked | Promise<Checked> {
    const mended = first.ok ? value : mend(value, json, first.paths);
    const verdict = Object.is(mended, value) ? first : attempt(mended);
    return verdict instanceof Promise ? verdict.then((it) => inWords(it, mended)) : inWords(verdict, mended);
  }

  return {
    json,
    exact,
    check(value) {
      const verdict = attempt(value);
      return verdict instanceof Promise ? verdict.then((it) => secondChance(it, value)) : secondChance(verdict, value);
    },
  };
}

function thrownVerdict(thrown: unknown): Verdict {
  return { ok: false, issues: () => [{ path: [], message: messageOf(thrown) }] };
}

function inWords(verdict: Verdict, value: unknown): Checked {
  if (verdict.ok) {
    const rounded = roundedNumber(value, verdict.value);
    return rounded ? { ok: false, problem: explainLongNumber(rounded) } : verdict;
  }
  const issues = verdict.issues();
  const faulty = issues.map(({ path }) => path.reduce(own, value));
  const long = faulty.filter((part) => typeof part === "string").find(isLongNumber);
  return { ok: false, problem: describeIssues(issues) + (long ? ` ${explainLongNumber(long)}` : "") };
}
