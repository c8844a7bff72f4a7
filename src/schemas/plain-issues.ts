import type { OutputUnit } from "@cfworker/json-schema";
import { pointerKeys } from "./keywords.ts";
import type { Issue } from "./problems.ts";

/** Keywords whose errors only announce the errors that follow them. */
const wrapper =
  /^(\$\w*[rR]ef|allOf|anyOf|if|dependentSchemas|(|pattern|additional|unevaluated|prefix)(properties|items))$/i;

/** The validator's flat list, cut down to what a model has to correct. */
export function issuesOf(errors: OutputUnit[]): Issue[] {
  // The error of a `false` schema has no location of its own.
  const units = errors.map((unit, index) =>
    unit.keyword === "false" ? { ...unit, keywordLocation: errors[index - 1]?.keywordLocation ?? "#" } : unit,
  );
  const unmeant = new Set(
    units.flatMap((unit, index) => (/^(any|one)Of$/.test(unit.keyword) ? unmeantBranches(units, index) : [])),
  );
  return units
    .filter((unit) => !unmeant.has(unit) && !wrapper.test(unit.keyword) && !unit.error.endsWith("(0 matches)."))
    .map((unit) => ({
      path: pointerKeys(unit.instanceLocation).map((key) => (/^\d{1,9}$/.test(key) ? Number(key) : key)),
      message: wording(unit),
    }));
}

/** The errors of a union's branches that have another type or tag than the value, unless that is all of them. */
function unmeantBranches(units: OutputUnit[], index: number): OutputUnit[] {
  const union = units[index] as OutputUnit;
  const prefix = `${union.keywordLocation}/`;
  const branches = new Map<number, OutputUnit[]>();
  for (let next = index + 1; units[next]?.keywordLocation.startsWith(prefix); next++) {
    const unit = units[next] as OutputUnit;
    const branch = Number.parseInt(unit.keywordLocation.slice(prefix.length), 10);
    if (!branches.get(branch)?.push(unit)) branches.set(branch, [unit]);
  }
  const isOtherKind = ({ keyword, instanceLocation }: OutputUnit): boolean =>
    keyword === "type"
      ? instanceLocation === union.instanceLocation
      : keyword === "const" && instanceLocation.lastIndexOf("/") === union.instanceLocation.length;
  const unmeant = [...branches.values()].filter((branch) => branch.some(isOtherKind));
  return unmeant.length < branches.size ? unmeant.flat() : [];
}

function wording({ keyword, error }: OutputUnit): string {
  if (keyword === "false") return "not allowed";
  return error
    .replace(
      /^Instance type "(\w+)" is invalid\. Expected (.*)\.$/,
      (_, got, wanted) => `expected ${wanted.replaceAll('", "', " or ").replaceAll('"', "")}, received ${got}`,
    )
    .replace("Instance does not have required property", "missing")
    .replace("Instance does not match any of", "expected one of")
    .replace(/^Instance /, "");
}
