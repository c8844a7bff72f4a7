import { useEffect, useState } from "preact/hooks";
import { queryOf } from "./server.ts";

/** What the list of trees shows. A view that is opened from the list keeps it, for the way back. */
const listKeys = [
  "search",
  "show",
  "account",
  "session",
  "batch",
  "since",
  "until",
  "order",
  "before",
  "skip",
] as const;
/** `tree` is any run of the tree, `match` and `only` are its search and filter, `row` is its page, and `open` its open batches. */
const treeKeys = ["tree", "match", "only", "row", "zoom", "open"] as const;
/** `at` is the offset of the page in the run's tab, and `hit` that of a line which a search found. */
type RunKey = "run" | "tab" | "at" | "artifact" | "find" | "hit";

/** All that the page shows is named in the link's fragment, so any view can be reloaded or kept. */
export type Route = Partial<Record<(typeof listKeys | typeof treeKeys)[number] | RunKey, string>>;

function currentRoute(): Route {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function linkTo(route: Route): string {
  return `#${queryOf(route)}`;
}

export function linkToRun(runId: string): string {
  return linkTo({ ...listOf(currentRoute()), tree: runId, run: runId });
}

/** Changes the view without adding to the history, as typing in a search box should. */
export function amendRoute(change: Route): void {
  location.replace(linkTo({ ...currentRoute(), ...change }));
}

function pick(route: Route, keys: readonly (keyof Route)[]): Route {
  return Object.fromEntries(keys.map((key) => [key, route[key]]));
}

export function listOf(route: Route): Route {
  return pick(route, listKeys);
}

export function withoutRun(route: Route): Route {
  return pick(route, [...listKeys, ...treeKeys]);
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => setRoute(currentRoute());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}
