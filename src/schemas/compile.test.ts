import { execFileSync } from "node:child_process";
import { jsonSchema, zodSchema } from "ai";
import { type } from "arktype";
import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, expectTypeOf, it, vi } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod3";
import type { Checked, Infer, Schema } from "../core/schema.ts";
import { compileSchema } from "./compile.ts";

const check = async (schema: Schema, value: unknown) => (await compileSchema(schema)).check(value);
const shown = async (schema: Schema) => (await compileSchema(schema)).json;
const ok = (value: unknown) => ({ ok: true, value });
const problemOf = (checked: Checked) => (checked.ok ? "no problem" : checked.problem);
const object = (properties: object, required: string[] = []) => ({ type: "object", properties, required });

function frozen<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null) for (const part of Object.values(value)) frozen(part);
  return Object.freeze(value);
}

const searchJson = object(
  {
    limit: { type: "integer" },
    exact: { type: "boolean" },
    note: { type: "string" },
    paths: { type: "array", items: { type: "string" } },
    range: object({ from: { type: "number" } }, ["from"]),
  },
  ["limit"],
);

const search: Record<string, Schema> = {
  "zod 4": z.object({
    limit: z.number().int(),
    exact: z.boolean().optional(),
    note: z.string().optional(),
    paths: z.array(z.string()).optional(),
    range: z.object({ from: z.number() }).optional(),
  }),
  "zod mini": mini.object({
    limit: mini.int(),
    exact: mini.optional(mini.boolean()),
    note: mini.optional(mini.string()),
    paths: mini.optional(mini.array(mini.string())),
    range: mini.optional(mini.object({ from: mini.number() })),
  }),
  "zod 3": z3.object({
    limit: z3.number().int(),
    exact: z3.boolean().optional(),
    note: z3.string().optional(),
    paths: z3.array(z3.string()).optional(),
    range: z3.object({ from: z3.number() }).optional(),
  }),
  valibot: v.object({
    limit: v.pipe(v.number(), v.integer()),
    exact: v.optional(v.boolean()),
    note: v.optional(v.string()),
    paths: v.optional(v.array(v.string())),
    range: v.optional(v.object({ from: v.number() })),
  }),
  arktype: type({
    limit: "number.integer",
    "exact?": "boolean",
    "note?": "string",
    "paths?": "string[]",
    "range?": { from: "number" },
  }),
  "the AI SDK's jsonSchema()": jsonSchema(async () => searchJson as never),
  "a lazy schema of the AI SDK": () => jsonSchema(searchJson as never),
  "frozen draft 7": frozen({ $schema: "http://json-schema.org/draft-07/schema#", ...searchJson }),
  "draft 2020-12": { $schema: "https://json-schema.org/draft/2020-12/schema", ...searchJson },
};

const searches = fc.record(
  {
    limit: fc.integer(),
    exact: fc.boolean(),
    note: fc.oneof(fc.string(), fc.constantFrom("", "10", "true", "null", "[]")),
    paths: fc.array(fc.oneof(fc.string(), fc.constantFrom("", "1", "{}"))),
    range: fc.record({ from: fc.integer().map((n) => n / 8) }, { noNullPrototype: true }),
  },
  { requiredKeys: ["limit"], noNullPrototype: true },
);

describe.each(Object.entries(search))("%s", (_, schema) => {
  it("shows the model the same plain JSON Schema", async () => {
    expect(await shown(schema)).toEqual(searchJson);
  });

  it("mends the slips that have one reading, without touching the input", async () => {
    const sent = frozen({ limit: "10", exact: "true", note: null, paths: '["a"]', range: '{"from":"1.5"}' });
    expect(await check(schema, sent)).toEqual(ok({ limit: 10, exact: true, paths: ["a"], range: { from: 1.5 } }));
    expect(await check(schema, { limit: 1, exact: "", note: "", paths: "", range: undefined })).toStrictEqual(
      ok({ limit: 1, note: "" }),
    );
  });

  it.each([null, "", " ", "ten", "10px", "0x10", "010", "1,000", "1.5", "1e999", "9007199254740993", true, [1]])(
    "makes no integer of %j",
    async (limit) => {
      expect(problemOf(await check(schema, { limit }))).toMatch(/^limit/);
    },
  );

  it("names the path of every fault that is left, and not of those that it mended", async () => {
    const problem = problemOf(await check(schema, { limit: "3", paths: ["a", 7], range: { from: "x" } }));
    expect(problem).toMatch(/paths\[1\]: .*string/);
    expect(problem).toMatch(/range\.from: .*number/);
    expect(problem).not.toContain("limit");
  });

  it("recovers the meant value from any mix of slips", async () => {
    const { check } = await compileSchema(schema);
    await fc.assert(
      fc.asyncProperty(searches, fc.infiniteStream(fc.boolean()), async (meant, coins) => {
        const sent: Record<string, unknown> = { ...meant };
        for (const key of Object.keys(searchJson.properties)) {
          if (!coins.next().value) continue;
          if (!(key in sent)) sent[key] = null;
          else if (key !== "note") sent[key] = JSON.stringify(sent[key]);
        }
        expect(await check(frozen(sent))).toEqual(ok(meant));
      }),
      { seed: 11 },
    );
  });

  it("answers any JSON with a valid value or a bounded problem", async () => {
    const { check } = await compileSchema(schema);
    const field = fc.oneof(fc.jsonValue(), fc.json());
    const fields = fc.dictionary(fc.constantFrom(...Object.keys(searchJson.properties), "__proto__"), field);
    await fc.assert(
      fc.asyncProperty(fc.oneof(fc.jsonValue(), fields), async (value) => {
        const checked = await check(frozen(JSON.parse(JSON.stringify(value))));
        if (checked.ok) expect(await check(checked.value)).toEqual(checked);
        else expect(checked.problem).toMatch(/^.{5,1700}$/);
      }),
      { seed: 12, numRuns: 300 },
    );
  });
});

describe("what the model is shown", () => {
  it("is the input side, with descriptions and without rules that JSON Schema cannot state", async () => {
    const expected = object({ size: { type: "string", description: "A size." } }, ["size"]);
    const length = (text: string) => text.length;
    const schemas = [
      z.object({ size: z.string().describe("A size.").refine(length).transform(length) }),
      z3.object({ size: z3.string().describe("A size.").refine(length).transform(length) }),
      v.object({ size: v.pipe(v.string(), v.description("A size."), v.trim(), v.transform(length), v.number()) }),
      type({ size: type("string").describe("A size.").pipe(length) }),
    ];
    for (const schema of schemas) {
      expect(await shown(schema)).toEqual(expected);
      expect(await check(schema, { size: "abc" })).toEqual(ok({ size: 3 }));
    }
  });

  it("has no noise, and keeps fields that are merely named like keywords", async () => {
    const schema = z.object({ $schema: z.email(), when: z.coerce.date(), tags: z.record(z.string(), z.int().min(0)) });
    expect((await shown(schema)).properties).toEqual({
      $schema: { type: "string", format: "email" },
      when: { type: "string", format: "date-time" },
      tags: { type: "object", properties: {}, additionalProperties: { type: "integer", minimum: 0 } },
    });
    const withDefault = object({ spec: { default: { type: "object", $schema: "kept" } } });
    expect(await shown(withDefault)).toEqual(withDefault);
  });

  it("is an object at the top for a union of objects and for a recursive model", async () => {
    const union = z.union([z.object({ a: z.string() }), z.object({ b: z.string() })]);
    const tree = { $ref: "#/$defs/Node", $defs: { Node: object({ next: { $ref: "#/$defs/Node" } }) } };
    for (const schema of [union, tree, { type: "object" }, { properties: {} }]) {
      expect(await shown(schema)).toMatchObject({ type: "object", properties: {} });
    }
  });

  it("spells out a reused zod 3 part, and keeps a recursive one as a reference", async () => {
    const point = z3.object({ x: z3.number() });
    expect(JSON.stringify(await shown(z3.object({ from: point, to: point })))).not.toContain("$ref");
    const node: z3.ZodTypeAny = z3.object({ id: z3.number(), next: z3.lazy(() => node).optional() });
    expect(await check(node, { id: 1, next: { id: "2" } })).toEqual(ok({ id: 1, next: { id: 2 } }));
  });
});

describe("mending", () => {
  it("validates a valid value once and hands it on as it is", async () => {
    const validate = vi.fn((value: unknown) => ({ value }));
    const jsonSchema = { input: () => searchJson, output: () => searchJson };
    const value = { limit: "10" };
    const compiled = await compileSchema({ "~standard": { version: 1, vendor: "own", validate, jsonSchema } });
    expect((compiled.check(value) as { value: unknown }).value).toBe(value);
    expect(validate).toHaveBeenCalledOnce();
  });

  it("keeps the valid parts of a value that needs mending elsewhere", async () => {
    const schema = z.object({
      n: z.number(),
      id: z.union([z.number(), z.string()]),
      gone: z.string().nullable().optional(),
      anything: z.unknown(),
      extra: z.object({ when: z.any() }),
    });
    const rest = { id: "10", gone: null, anything: "[1]", extra: { when: new Date(0) } };
    expect(await check(schema, { n: "1", ...rest })).toEqual(ok({ n: 1, ...rest }));
  });

  it("drops a blank that an optional field's own rules refuse, so that its default applies", async () => {
    const schema = z.object({
      mode: z.enum(["any", "all"]).default("any"),
      url: z.url().optional(),
      name: z.string().min(1).optional(),
      branch: z
        .string()
        .refine((text) => text.startsWith("b"))
        .optional(),
    });
    expect(await check(schema, { mode: "", url: "", name: "", branch: "" })).toStrictEqual(ok({ mode: "any" }));
  });

  it("follows the tag of a union, tuples, records and intersections", async () => {
    const step = z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("wait"), value: z.number() }),
      z.object({ kind: z.literal("say"), value: z.string() }),
    ]);
    const schema = z.object({
      steps: z.array(step),
      pair: z.tuple([z.string(), z.boolean()]),
      counts: z.record(z.string(), z.number().nullable()),
      both: z.intersection(z.object({ a: z.number() }), z.object({ b: z.literal([1, 2]) })),
    });
    const steps = ['{"kind":"wait","value":"5"}', { kind: "say", value: "5" }];
    expect(
      await check(schema, { steps, pair: ["1", "False"], counts: { a: "1", b: null }, both: { a: "1", b: "2" } }),
    ).toEqual(
      ok({
        steps: [
          { kind: "wait", value: 5 },
          { kind: "say", value: "5" },
        ],
        pair: ["1", false],
        counts: { a: 1, b: null },
        both: { a: 1, b: 2 },
      }),
    );
  });

  it("leaves a value that has two readings to the model", async () => {
    const schema = z.union([z.object({ a: z.number(), b: z.string() }), z.object({ a: z.string(), b: z.number() })]);
    expect(await check(schema, { a: "1", b: "2" })).toMatchObject({ ok: false });
  });

  it("stays quick on a deep value of a recursive union", async () => {
    const branch = (op: string) => object({ op: { const: op }, of: { $ref: "#" } }, ["op", "of"]);
    const schema = { anyOf: [branch("not"), branch("abs"), { type: "number" }] };
    const nest = (leaf: unknown) => Array.from({ length: 60 }).reduce((of) => ({ op: "abs", of }), leaf);
    expect(await check(schema, nest("1"))).toEqual(ok(nest(1)));
    expect(await check(schema, nest("x"))).toMatchObject({ ok: false });
  });

  it("ends on a cycle in the value or among the references", async () => {
    const value: Record<string, unknown> = { id: "x" };
    value.next = value;
    expect(await check(object({ id: { type: "number" }, next: { $ref: "#" } }), value)).toMatchObject({ ok: false });
    expect(await check({ anyOf: [{ $ref: "#" }, { type: "number" }] }, "x")).toMatchObject({ ok: false });
  });

  it("treats __proto__ and constructor as ordinary keys", async () => {
    const sent = JSON.parse('{"__proto__":"{\\"admin\\":true}","constructor":"{}"}');
    const { value } = (await check({ type: "object", additionalProperties: { type: "object" } }, sent)) as {
      value: object;
    };
    expect(JSON.stringify(value)).toBe('{"__proto__":{"admin":true},"constructor":{}}');
    expect("admin" in value).toBe(false);
  });

  it("works for an asynchronous schema, and turns a transform that throws into a problem", async () => {
    const slow = z.object({ n: z.number().refine(async (n) => n > 0, "must be positive") });
    expect(await check(slow, { n: "1" })).toEqual(ok({ n: 1 }));
    expect(problemOf(await check(slow, { n: "-1" }))).toBe("n: must be positive.");
    const toUrl = (text: string) => new URL(text);
    for (const schema of [z.string().transform(toUrl), v.pipe(v.string(), v.transform(toUrl))]) {
      expect(problemOf(await check(schema, "nope"))).toBe("Invalid URL.");
    }
  });
});

describe("JSON Schema as MCP servers send it", () => {
  it("handles pydantic's references and optional fields", async () => {
    const schema = {
      ...object({ item: { anyOf: [{ $ref: "#/$defs/a~1b" }, { type: "null" }], default: null } }),
      $defs: { "a/b": { ...object({ count: { type: "integer", format: "int64" } }, ["count"]), title: "Item" } },
    };
    expect(await check(schema, { item: '{"count":"2"}' })).toEqual(ok({ item: { count: 2 } }));
    expect(await check(schema, { item: null })).toEqual(ok({ item: null }));
    expect(problemOf(await check(schema, { item: {} }))).toBe('item: missing "count".');
  });

  it("handles draft 7 tuples and definitions, with or without $schema, and OpenAPI's nullable", async () => {
    const schema = {
      ...object({ at: { $ref: "#/definitions/at" }, by: { type: "string", nullable: true } }, ["by"]),
      definitions: { at: { type: "array", items: [{ type: "number" }], additionalItems: { type: "boolean" } } },
    };
    for (const variant of [schema, { ...schema, $schema: "http://json-schema.org/draft-07/schema#" }]) {
      expect(await check(variant, { at: ["1", "true"], by: null })).toEqual(ok({ at: [1, true], by: null }));
    }
  });

  it("reads required flags on fields, and the nulls that Go writes for empty lists", async () => {
    const inner = { type: "object", required: true, properties: { n: { type: "number", required: true } } };
    const schema = {
      type: "object",
      required: null,
      properties: { inner, rest: { type: "object", properties: null } },
    };
    expect(await shown(schema)).toEqual(
      object({ inner: object({ n: { type: "number" } }, ["n"]), rest: { type: "object", properties: {} } }, ["inner"]),
    );
    expect(problemOf(await check(schema, { inner: {}, rest: {} }))).toBe('inner: missing "n".');
  });

  it("reads the bounds of draft 4 and of protocol buffers, and keywords that mean something else to the validator", async () => {
    const n = { type: "number", minimum: "0", exclusiveMinimum: true, maximum: null, multipleOf: 0.01, id: "n" };
    const schema = { ...object({ n }), $async: true };
    expect(await check(schema, { n: 0.07 })).toEqual(ok({ n: 0.07 }));
    expect(problemOf(await check(schema, { n: 0 }))).toBe("n: must be > 0.");
  });

  it("enforces patterns that were written for Python", async () => {
    const schema = { type: "string", pattern: String.raw`\A(?P<name>[\w-.]+)\:[a\-z]\_\d\Z` };
    expect(await check(schema, "a-b.c:-_1")).toMatchObject({ ok: true });
    expect(await check(schema, "a-b.c:b_1")).toMatchObject({ ok: false });
    const braces = { type: "string", pattern: String.raw`^{\p{L}{2}\\d}$` };
    expect(await check(braces, String.raw`{éa\d}`)).toMatchObject({ ok: true });
    expect(await check(braces, String.raw`{é\d}`)).toMatchObject({ ok: false });
  });

  it("words each fault briefly, and blames only the branch that the tag chose", async () => {
    const branch = (kind: string, field: string) =>
      object({ kind: { const: kind }, [field]: { type: "number" } }, [field]);
    const properties = {
      mode: { enum: ["a", "b"] },
      shape: { oneOf: [branch("box", "side"), branch("ball", "radius")] },
    };
    const schema = { ...object(properties, ["id"]), additionalProperties: false };
    expect(problemOf(await check(schema, { mode: "c", shape: { kind: "ball", radius: "big" }, "odd key": 1 }))).toBe(
      'missing "id"; ["odd key"]: not allowed; mode: expected one of ["a","b"]; shape.radius: expected number, received string.',
    );
  });
});

it("keeps a problem short however much is wrong", async () => {
  const items = Array.from({ length: 200_000 }, () => "x");
  expect(problemOf(await check(z.array(z.number()), items.slice(0, 5_000)))).toMatch(/^\[0\]: .{10,400}$/);
  expect(problemOf(await check(object({ a: { type: "array", items: { type: "number" } } }), { a: items }))).toMatch(
    /^a\[0\]: .{10,400}$/,
  );
  const long = "x".repeat(100_000);
  expect(problemOf(await check(v.record(v.string(), v.number()), { [long]: long })).length).toBeLessThan(300);
});

it.each([
  ["nothing", undefined, /not a zod/],
  ["a string", "string", /not a zod/],
  ["a constructor", String, /not a zod/],
  ["a class instance", new Map(), /not a Standard Schema/],
  ["bare zod fields", { type: z.string() }, /z\.object/],
  ["bare valibot fields", { path: v.string() }, /object schema/],
  ["bare JSON Schema fields", { path: { type: "string" } }, /"path" is not a JSON Schema keyword/],
  ["an unknown type", object({ n: { type: "int" } }), /"int" is not a type/],
  ["a dangling reference", object({ n: { $ref: "#/$defs/gone" } }), /#\/\$defs\/gone/],
  ["a broken pattern", { type: "string", pattern: "(" }, /pattern "\("/],
  ["a schema with no JSON form", { "~standard": { version: 1, vendor: "own", validate() {} } }, /this own schema/],
])("rejects %s, naming the cause", async (_, schema, cause) => {
  await expect(compileSchema(schema as Schema)).rejects.toMatchObject({
    code: "invalid-input",
    message: expect.stringMatching(cause),
  });
});

it("compiles each schema once", () => {
  const schema = type({ a: "string" });
  expect(compileSchema(schema)).toBe(compileSchema(schema));
});

it("runs the rules of an AI SDK schema, and mends for them", async () => {
  const refined = zodSchema(z.object({ n: z.number().refine((n) => n > 0, "must be positive") }));
  expect(await check(refined, { n: "1" })).toEqual(ok({ n: 1 }));
  expect(problemOf(await check(refined, { n: -1 }))).toBe("n: must be positive.");
  const refusing = jsonSchema({}, { validate: () => ({ success: false, error: new Error("Never") }) });
  expect(problemOf(await check(refusing, {}))).toBe("Never.");
  expectTypeOf<Infer<typeof refined>>().toEqualTypeOf<{ n: number }>();
  expectTypeOf<Infer<() => typeof refined>>().toEqualTypeOf<{ n: number }>();
});

it("knows whether the JSON Schema states every rule", async () => {
  const exact = async (schema: Schema) => (await compileSchema(schema)).exact;
  const within = (field: z.ZodType) => z.object({ rows: z.array(z.object({ field: field.optional() })).max(3) });
  for (const field of [z.int().min(1), z.enum(["a"]).nullable(), z.union([z.string().min(1), z.boolean()])]) {
    expect(await exact(within(field))).toBe(true);
  }
  const text = z.string();
  for (const field of [
    text.refine(Boolean),
    text.trim(),
    text.default(""),
    text.transform(Number),
    z.coerce.number(),
    z.email(),
  ]) {
    expect(await exact(within(field))).toBe(false);
  }
  expect(await Promise.all([searchJson, jsonSchema({}), zodSchema(text), v.string()].map(exact))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

it("loads no library until a schema needs it, and names one that is not installed", () => {
  const refuseLibraries = `export function resolve(name, context, next) {
    if (/^(zod|valibot|@valibot|ajv)/.test(name)) throw new Error("loaded " + name);
    return next(name, context);
  }`;
  const program = `
    import { register } from "node:module";
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(refuseLibraries)}`)});
    const { compileSchema } = await import("./compile.ts");
    const { check } = await compileSchema(${JSON.stringify(searchJson)});
    console.log(check({ limit: 1, paths: ["a"] }).ok);
    const from = (vendor) => ({ "~standard": { vendor } });
    for (const schema of [{ not: {} }, from("zod"), from("valibot")]) await compileSchema(schema).catch((error) => console.log(error.message));`;
  const options = { cwd: import.meta.dirname, encoding: "utf8" } as const;
  expect(execFileSync(process.execPath, ["--import", "tsx", "--input-type=module", "-e", program], options)).toMatch(
    /^true\n.*loaded ajv.*\n.*npm install zod-to-json-schema.*\n.*npm install @valibot\/to-json-schema/,
  );
});
