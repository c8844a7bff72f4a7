import type { ToolDescription } from "../../src/core/model.ts";

const string = { type: "string" };
const doubling = Object.fromEntries(
  Array.from({ length: 16 }, (_, level) => {
    const next = level < 15 ? { $ref: `#/$defs/d${level + 1}` } : string;
    return [`d${level}`, { type: "object", properties: { left: next, right: next } }];
  }),
);

/** Valid schemas of one argument each, which some server or package has refused. */
const awkward: Record<string, unknown> = {
  long: { ...string, minLength: 3_000, maxLength: 65_536 },
  nested: {
    type: "array",
    maxItems: 256,
    items: { type: "array", maxItems: 5_000, items: { ...string, maxLength: 256 } },
  },
  unanchored: { ...string, pattern: "\\S" },
  escaped: { ...string, pattern: "^\\d{3}\\.\\w+$" },
  lookahead: { ...string, pattern: "^(?!a)[a-z]+?$" },
  plain: { ...string, pattern: "^[a-z_-]{2,8}(x)?$" },
  anything: true,
  nothing: false,
  described: { description: "Any value." },
  pointer: { $ref: "#/properties/from" },
  dangling: { $ref: "#/$defs/missing" },
  remote: { $ref: "https://example.com/schema.json" },
  recursive: { type: "array", items: { $ref: "#" } },
  mixed: { enum: ["a", 1, null] },
  constant: { const: { a: 1 } },
  types: { type: ["string", "array", "null"] },
  tuple: { type: "array", items: [string, true] },
  bounded: { type: "integer", minimum: 1, maximum: Number.MAX_SAFE_INTEGER },
  empty: { type: "object", properties: {}, required: ["ghost"] },
  doubling: { $ref: "#/$defs/d0" },
};

export const awkwardTools: ToolDescription[] = Object.entries(awkward).map(([name, value]) => ({
  name,
  description: "",
  parameters: { type: "object", properties: { from: string, value }, $defs: doubling },
}));
