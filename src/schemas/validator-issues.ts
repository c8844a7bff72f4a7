import type { ErrorObject } from "ajv";
import { pointerKeys, typeOf } from "./keywords.ts";
import type { Issue } from "./problems.ts";

const mostRead = 200;

/** The validator's flat list, cut down to what a model has to correct. */
export function issuesOf(all: ErrorObject[]): Issue[] {
  const errors = all.slice(0, mostRead);
  const unmeant = new Set(errors.filter(isFailedUnion).flatMap((union) => inOtherBranches(union, errors)));
  return errors.filter((error) => !unmeant.has(error) && !isFailedUnion(error) && error.keyword !== "if").map(issueOf);
}

function isFailedUnion({ keyword, params }: ErrorObject): boolean {
  return keyword === "anyOf" || (keyword === "oneOf" && !params.passingSchemas);
}

/** The errors of a union's branches that have another type or tag than the value, unless that is all of them. */
function inOtherBranches({ instancePath: place }: ErrorObject, errors: ErrorObject[]): ErrorObject[] {
  const within = errors.filter((error) => `${error.instancePath}/`.startsWith(`${place}/`) && !isFailedUnion(error));
  const branches = within.flatMap(({ keyword, instancePath, schemaPath }) => {
    if (keyword === "type" && instancePath === place) return schemaPath.replace(/type$/, "");
    const isTag = keyword === "const" && instancePath.lastIndexOf("/") === place.length;
    return isTag ? schemaPath.replace(/properties\/[^/]+\/const$/, "") : [];
  });
  const unmeant = within.filter(({ schemaPath }) => branches.some((branch) => schemaPath.startsWith(branch)));
  return unmeant.length < within.length ? unmeant : [];
}

function issueOf({ keyword, instancePath, params, data, message = "" }: ErrorObject): Issue {
  const path = pointerKeys(instancePath).map((key) => (/^\d{1,9}$/.test(key) ? Number(key) : key));
  const extra = params?.additionalProperty ?? params?.unevaluatedProperty;
  if (extra !== undefined) return { path: [...path, extra], message: "not allowed" };
  const wordings: Record<string, () => string> = {
    type: () => `expected ${[params.type].flat().join(" or ")}, received ${typeOf(data)}`,
    required: () => `missing ${JSON.stringify(params.missingProperty)}`,
    enum: () => `expected one of ${JSON.stringify(params.allowedValues)}`,
    const: () => `expected ${JSON.stringify(params.allowedValue)}`,
    "false schema": () => "not allowed",
  };
  return { path, message: wordings[keyword]?.() ?? message };
}
