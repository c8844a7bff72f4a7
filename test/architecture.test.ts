// The shape of the source, as docs/architecture.md describes it. Type imports count like any other.
import { describe, expect, it } from "vitest";
import { exportsOf, sources } from "./support/source.ts";

/** From the bottom. A part imports only those before it. `runs` stands for the files at the top of that folder. */
const layers = [
  ...["core", "schemas", "content", "store", "loop"],
  ...["base", "bindings", "recovery", "control", "tools", "budgets", "execute", "start", "turns", "fleet"].map(
    (folder) => `runs/${folder}`,
  ),
  ...["runs", "delegation"],
  ...["pool", "models", "telemetry", "timeline", "workspace", "postgres", "testing", "export", "remote"],
  ...[
    "mcp",
    "mcp/client",
    "options.ts",
    "event-stream.ts",
    "sessions",
    "operator.ts",
    "host.ts",
    "network.ts",
    "index.ts",
  ],
  ...["mcp/server", "mcp/index.ts", "server", "inspector", "cli"],
];

/** These implement or read what core defines, and know nothing of the runtime. */
const apart = ["loop", "pool", "models", "telemetry", "timeline", "workspace", "postgres", "testing"];
const foundation = ["core", "schemas", "content", "store"];

const partOf = (file: string) =>
  layers.filter((part) => file === part || file.startsWith(`${part}/`)).sort((a, b) => b.length - a.length)[0] ?? "";

const entryPoints = [...sources.keys()].filter((file) => /^(\w+\/)?index\.ts$/.test(file));

/** The imports that `isWrong` picks, in words. */
const importsWhere = (isWrong: (from: string, to: string) => boolean) =>
  [...sources].flatMap(([from, { imports }]) =>
    imports.filter((to) => isWrong(from, to)).map((to) => `${from} → ${to}`),
  );

function cycles() {
  const found: string[] = [];
  const cleared = new Set<string>();
  function visit(file: string, path: string[]) {
    if (path.includes(file)) found.push([...path.slice(path.indexOf(file)), file].join(" → "));
    if (path.includes(file) || cleared.has(file)) return;
    for (const next of sources.get(file)?.imports ?? []) visit(next, [...path, file]);
    cleared.add(file);
  }
  for (const file of sources.keys()) visit(file, []);
  return found;
}

describe("the source's imports", () => {
  it("are all found, the inspector's page and those of first use included", () => {
    expect(importsWhere((_, to) => !sources.has(to))).toEqual([]);
    expect(importsWhere((from, to) => from.endsWith(".tsx") && to.endsWith(".tsx"))).not.toEqual([]);
    expect(importsWhere((from, to) => from === "host.ts" && partOf(to) === "mcp/client")).not.toEqual([]);
  });

  it("form no cycle", () => {
    expect(cycles()).toEqual([]);
  });

  it("run down the layers", () => {
    expect(
      [...sources.keys()].filter((file) => !partOf(file)),
      "Give these a place in `layers`",
    ).toEqual([]);
    expect(importsWhere((from, to) => layers.indexOf(partOf(from)) < layers.indexOf(partOf(to)))).toEqual([]);
  });

  it("keep the loop and the adapters apart from the runtime and from each other", () => {
    const isWrong = (from: string, to: string) => apart.includes(from) && from !== to && !foundation.includes(to);
    expect(importsWhere((from, to) => isWrong(partOf(from), partOf(to)))).toEqual([]);
    expect(importsWhere((from, to) => partOf(from) === "loop" && partOf(to) === "store")).toEqual([]);
  });

  it("give the command and the inspector's server only what the package exports", () => {
    const isClient = (file: string) => /^(cli|inspector(?!\/page))\//.test(file);
    // These read text and know nothing of runs. A second copy of them would be the greater fault.
    const readers = ["core/encoding.ts", "core/json.ts", "schemas/json-text.ts"];
    const isInner = (file: string) =>
      ![...entryPoints, ...readers].includes(file) && layers.indexOf(partOf(file)) < layers.indexOf("pool");
    expect(
      importsWhere((from, to) => isClient(from) && (isInner(to) || /^(host\.ts|models\/|timeline\/)/.test(to))),
    ).toEqual([]);
  });

  it("bring the whole runtime into at most eight files", () => {
    const importers = importsWhere((_, to) => to === "runs/runtime.ts");
    expect(importers).not.toEqual([]);
    expect(importers.length, importers.join("\n")).toBeLessThanOrEqual(8);
  });
});

it.each(entryPoints)("every export of %s has a doc comment", (entry) => {
  const exported = exportsOf(entry);
  expect(exported).not.toEqual([]);
  expect(exported.filter(({ hasDocComment }) => !hasDocComment).map(({ file, name }) => `${file}: ${name}`)).toEqual(
    [],
  );
});
