import { useEffect, useState } from "preact/hooks";
import { queryOf } from "./server.ts";

/** All that the page shows is named in the link's fragment, so any view can be reloaded or kept. */
export interface Route {
  /** Any run of the tree to show. */
  tree?: string;
  run?: string;
  tab?: string;
  search?: string;
  show?: string;
  session?: string;
  before?: string;
  /** The offset of the timeline's page. */
  row?: string;
  /** The offset of the page in the run's tab. */
  at?: string;
  artifact?: string;
  find?: string;
}

function currentRoute(): Route {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function linkTo(route: Route): string {
  return `#${queryOf({ ...route })}`;
}

export function linkToRun(runId: string): string {
  return linkTo({ tree: runId, run: runId });
}

/** Changes the view without adding to the history, as typing in a search box should. */
export function amendRoute(change: Route): void {
  location.replace(linkTo({ ...currentRoute(), ...change }));
}

export function withoutRun({ tree, search, show, row }: Route): Route {
  return { tree, search, show, row };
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
