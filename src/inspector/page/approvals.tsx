import type { ApprovalList, RequestView } from "legate/inspector";
import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { count } from "./format.ts";
import { RequestCard } from "./request-card.tsx";
import { pathOf, useData } from "./server.ts";

/** A request's id may be used again for other input, after a restart onto changed code. */
function keyOf({ id, requestedAt }: RequestView): string {
  return `${id} ${requestedAt}`;
}

/** The requests of a session, a tree or a run. A card keeps its place until it is cleared, and new ones come last. */
export function Approvals(scope: {
  account?: string;
  session?: string;
  tree?: string;
  run?: string;
}): JSX.Element | null {
  const { data } = useData<ApprovalList>(pathOf(["approvals"], scope));
  const cards = useRef(new Map<string, RequestView>()).current;
  const [, setCleared] = useState<string[]>();
  const open = new Set(data?.requests.map(keyOf));
  for (const request of data?.requests ?? []) cards.set(keyOf(request), request);
  if (!data || cards.size === 0) return null;

  const closed = [...cards.keys()].filter((key) => !open.has(key));
  const clear = (): void => {
    for (const key of closed) cards.delete(key);
    setCleared(closed);
  };
  return (
    <section class="approvals" aria-label="Approvals">
      <header>
        <h2>{count(data.total, "open request")}</h2>
        {data.total > open.size && <span class="faint">The oldest {open.size} are shown.</span>}
        <button type="button" disabled={closed.length === 0} onClick={clear}>
          Clear decided
        </button>
      </header>
      <div class="cards">
        {[...cards].map(([key, request]) => (
          <RequestCard key={key} request={request} isOpen={open.has(key)} />
        ))}
      </div>
    </section>
  );
}
