import type { SessionPage } from "legate/inspector";
import type { JSX } from "preact";
import { excerptText, shortMoment, spend } from "./format.ts";
import { Empty, Pager, StatusLine, Trouble } from "./parts.tsx";
import { linkToRun, type Route } from "./route.ts";
import { pathOf, useData } from "./server.ts";
import { statusTextOfTree } from "./wording.ts";

/** A session as the person in it saw it: what each turn was asked, and what it answered. */
export function SessionConversation({ route }: { route: Route }): JSX.Element {
  const loaded = useData<SessionPage>(pathOf(["sessions", "turns"], { session: route.session, before: route.before }));
  const { turns = [], hasEarlier = false } = loaded.data ?? {};
  return (
    <>
      <Trouble {...loaded} />
      <Pager
        links={{
          Earlier: hasEarlier && { ...route, before: turns[0]?.root.runId },
          Latest: !!route.before && { ...route, before: undefined },
        }}
      />
      {loaded.data?.turns.length === 0 && <Empty title="This session has no turns" />}
      {turns.map(({ root, asked, answer, summary }) => (
        <article key={root.runId} class="card turn">
          <div class="said user">
            <header>
              <b>Asked</b>
              <a data-row href={linkToRun(root.runId)}>
                Open the turn
              </a>
              <time>{`${spend(root.tree.usage)} · ${shortMoment(root.createdAt)}`}</time>
            </header>
            <p>{excerptText(asked)}</p>
          </div>
          {summary && (
            <details class="said system">
              <summary>A summary took the place of older messages</summary>
              <p>{excerptText(summary)}</p>
            </details>
          )}
          <div class="said assistant">
            <StatusLine {...statusTextOfTree(root)} />
            <p>{excerptText(answer)}</p>
          </div>
        </article>
      ))}
    </>
  );
}
