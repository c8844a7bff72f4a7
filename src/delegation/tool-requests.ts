import { invalid } from "../core/checks.ts";
import { clip } from "../core/text.ts";
import { isListed, ourNames } from "../core/tool-spellings.ts";
import { refusals } from "../core/wording.ts";
import type { Caller } from "../runs/base/caller.ts";
import type { Catalog } from "../runs/bindings/catalog.ts";

/** What is left of a name without its case, its separators, and the prefix under which OpenAI shows functions. */
function stemOf(name: string): string {
  return name.toLowerCase().replace(/^functions\.|[-_\s]/g, "");
}

/**
 * The tools that a caller means by `wanted`, of those that it may pass on, with the tools that they cannot do without.
 * A model may use another spelling.
 */
export function toolsMeant(
  catalog: Catalog,
  caller: Caller,
  wanted: readonly string[],
  among: readonly string[],
): string[] {
  // Naming a companion, such as stop_agent, selects it whoever asks.
  const held = [...new Set([...among, ...catalog.offered({ ...caller.lineage, tools: among }).map(([name]) => name)])];
  const meant = caller.isModel ? wanted.flatMap((name) => spellings(catalog, name, held)) : catalog.require(wanted);
  if (meant.length === 0 && caller.isModel) throw invalid(refusals.notAChoice("tool", String(wanted[0]), held));
  return catalog.select(catalog.withRequired([...new Set(meant)]), among).tools;
}

function spellings(catalog: Catalog, name: string, held: readonly string[]): string[] {
  const stems = new Set([name, ...ourNames(name)].map(stemOf));
  const exact = held.filter((tool) => tool === name || (catalog.names.includes(tool) && isListed(tool, [name])));
  const found = exact.length > 0 ? exact : held.filter((tool) => stems.has(stemOf(tool)));
  if (found.length > 0 || catalog.get(name)) return found;
  throw invalid(refusals.notAChoice("tool", clip(name, 100), held));
}
