import type { JSX } from "preact";
import { SearchBox } from "./parts.tsx";
import { linkTo, type Route } from "./route.ts";
import type { Query } from "./server.ts";

const filters: Record<string, Query> = {
  Open: { open: true },
  Paused: { phase: "paused" },
  Partial: { status: "partial" },
  "No result": { status: "insufficient_data" },
  Failed: { status: "error" },
  Refusals: { refused: true },
};

export function filterOf(search: string | undefined, name = ""): Query {
  return { ...filters[name], search };
}

/** Links of which one is in force. The first stands for no value. */
export function Choices({
  label,
  names,
  value,
  to,
}: {
  label: string;
  names: string[];
  value: string | undefined;
  to(value: string | undefined): Route;
}): JSX.Element {
  return (
    <nav class="choices" aria-label={label}>
      {names.map((name, index) => (
        <a key={name} href={linkTo(to(index ? name : undefined))} aria-current={name === (value ?? names[0])}>
          {name}
        </a>
      ))}
    </nav>
  );
}

/** `keys` are those of the route that hold the search and the filter, and `firstPage` is how a change resets the page. */
export function Filters({
  route,
  label,
  keys: [search, show],
  firstPage,
}: {
  route: Route;
  label: string;
  keys: [search: keyof Route, show: keyof Route];
  firstPage: Route;
}): JSX.Element {
  return (
    <>
      <SearchBox label={label} value={route[search]} change={(text) => ({ ...firstPage, [search]: text })} />
      <Choices
        label="Filter"
        names={["All", ...Object.keys(filters)]}
        value={route[show]}
        to={(name) => ({ ...route, ...firstPage, [show]: name })}
      />
    </>
  );
}
