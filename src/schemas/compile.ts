import type { StandardSchemaV1 } from "@standard-schema/spec";
import { LegateError, messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import type { Checked, CompiledSchema, JsonSchema, Schema } from "../core/schema.ts";
import { oneLine } from "../core/text.ts";
import { forModel, own } from "./keywords.ts";
import { explainLongNumber, isLongNumber, roundedNumber } from "./long-numbers.ts";
import { mend } from "./mend.ts";
import { describeIssues, type Validate, type Verdict } from "./problems.ts";
import { inputJsonSchema, standardValidator } from "./standard.ts";

const compiled = new WeakMap<Schema, Promise<CompiledSchema>>();

/** Prepares a schema once: the JSON Schema that a model is shown, and a check of what the model sends back. */
export function compileSchema(schema: Schema): Promise<CompiledSchema> {
  if (!isStandard(schema) && !isRecord(schema)) return Promise.reject(unusable(notASchema));
  let result = compiled.get(schema);
  if (!result) {
    result = compile(schema).catch((cause) => Promise.reject(unusable(messageOf(cause), cause)));
    compiled.set(schema, result);
  }
  return result;
}

const notASchema = "it is not a zod, valibot or arktype schema, nor a JSON Schema object";

function unusable(reason: string, cause?: unknown): LegateError {
  return new LegateError("invalid-input", `The schema cannot be used: ${oneLine(reason, 400)}.`, { cause });
}

/** An arktype schema is a function. */
function isStandard(schema: unknown): schema is StandardSchemaV1 {
  return (isRecord(schema) || typeof schema === "function") && "~standard" in schema;
}

async function compile(schema: Schema): Promise<CompiledSchema> {
  if (isStandard(schema)) return checker(forModel(await inputJsonSchema(schema)), standardValidator(schema));
  const { plainValidator, readPlainSchema } = await import("./plain.ts");
  const standard = readPlainSchema(schema);
  return checker(forModel(standard), plainValidator(standard));
}

function checker(json: JsonSchema, validate: Validate): CompiledSchema {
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
