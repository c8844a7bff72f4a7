import { fingerprintOf } from "../../core/json.ts";

const longestName = 64;
const longestServerName = 40;

const validOf = (name: string): string => name.replace(/[^\w-]/g, "_");

/** Cut to `length`, ending in a digest of `original`, so that it is the same on every node and after every restart. */
function marked(name: string, original: string, length: number): string {
  return `${name.slice(0, length - 7).replace(/_+$/, "")}_${fingerprintOf(original).replace(/[_-]/g, "").slice(0, 6)}`;
}

/** The server's part never holds `__`, or else the pattern `mcp__a__*` would reach the tools of a server `a__b`. */
export function prefixOf(server: string): string {
  const name = validOf(server).replace(/_+/g, "_").replace(/^_|_$/g, "");
  return `mcp__${name && name.length <= longestServerName ? name : marked(name || "server", server, longestServerName)}__`;
}

/** A name on the host for each of a server's tools, whatever order they come in. One that is valid as it is keeps it. */
export function hostNames(prefix: string, tools: string[], isTaken: (name: string) => boolean): Map<string, string> {
  const rivals = new Map<string, number>();
  for (const name of tools.map(validOf)) rivals.set(name, (rivals.get(name) ?? 0) + 1);
  return new Map(
    tools.map((tool) => {
      const name = prefix + validOf(tool);
      const isClear = validOf(tool) === tool || rivals.get(validOf(tool)) === 1;
      if (isClear && name.length <= longestName && !isTaken(name)) return [tool, name];
      return [tool, prefix + marked(validOf(tool), tool, longestName - prefix.length)];
    }),
  );
}
