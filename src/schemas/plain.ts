import { type OutputUnit, Validator } from "@cfworker/json-schema";
import type { JsonSchema } from "../core/schema.ts";
import { pointerKeys } from "./keywords.ts";
import type { Issue, Validate } from "./problems.ts";

export function plainValidator(schema: JsonSchema): Validate {
  // The validator writes into the schema that it is given.
  const validator = new Validator(JSON.parse(JSON.stringify(schema)));
  return (value) => {
    const { valid, errors } = validator.validate(value);
    return valid ? { ok: true, value } : { ok: false, issues: () => issuesOf(errors) };
  };
}

function issuesOf(errors: OutputUnit[]): Issue[] {
  return errors
    .filter((unit, index) => !errors[index + 1]?.keywordLocation.startsWith(`${unit.keywordLocation}/`))
    .map((unit) => ({ path: pointerKeys(unit.instanceLocation), message: unit.error }));
}
