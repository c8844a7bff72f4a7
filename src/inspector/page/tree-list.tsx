import type { SessionTotals, TreeInfo } from "legate";
import type { JSX } from "preact";
import { Accounts } from "./accounts.tsx";
import { Choices, Filters, filterOf } from "./filters.tsx";
import { count, sessionName, spend } from "./format.ts";
import { Empty, Pager, Trouble } from "./parts.tsx";
import { amendRoute, linkTo, listOf, type Route } from "./route.ts";
import { pathOf, type Query, useData } from "./server.ts";
import { SessionConversation } from "./session.tsx";
import { TreeRow } from "./tree-row.tsx";
import { useScrollMemory } from "./use-scroll.ts";

const treesPerPage = 50;
const firstPage = { before: undefined, skip: undefined };

/** A day is the reader's own, and both ends of the range count. */
function listFilterOf({ search, show, account, session, since, until }: Route): Query {
  const at = (day: string | undefined, time: string): number | undefined =>
    Math.max(0, Date.parse(`${day}T${time}`)) || undefined;
  return { ...filterOf(search, show), account, session, since: at(since, "00:00"), until: at(until, "23:59:59.999") };
}

export function TreeList({ route }: { route: Route }): JSX.Element {
  const { account, session, batch, order } = route;
  const View = order === "Accounts" ? Accounts : session && order === "Conversation" ? SessionConversation : Trees;
  return (
    <>
      <div class="toolbar">
        <h1>Trees</h1>
        {Object.entries({ account, session: session && sessionName(session), batch: batch && "One batch" }).map(
          ([key, name]) =>
            name && (
              <a
                key={key}
                class="button"
                href={linkTo({ ...route, ...firstPage, [key]: undefined })}
                title={`Show every ${key}`}
              >
                {name} ×
              </a>
            ),
        )}
        <Choices
          label="View"
          names={["Newest", "Costliest", session ? "Conversation" : "Accounts"]}
          value={order}
          to={(order) => ({ ...route, ...firstPage, order })}
        />
      </div>
      <View route={route} />
    </>
  );
}

function Trees({ route }: { route: Route }): JSX.Element {
  const filter = listFilterOf(route);
  const bySpend = route.order === "Costliest";
  // One more than a page shows whether there is another.
  const fold = !(route.search || route.show || bySpend);
  const page = { fold, batchId: route.batch, before: route.before, offset: route.skip, limit: treesPerPage + 1 };
  const loaded = useData<TreeInfo[]>(pathOf(["runs"], { ...filter, ...page, order: bySpend ? "spend" : undefined }));
  const rows = useScrollMemory(loaded.path);
  const trees = loaded.data?.slice(0, treesPerPage) ?? [];
  const hasMore = (loaded.data?.length ?? 0) > treesPerPage;
  const next = bySpend ? { skip: String(Number(route.skip ?? 0) + treesPerPage) } : { before: trees.at(-1)?.runId };
  return (
    <>
      <div class="toolbar">
        <Filters
          route={route}
          label="Search tasks, agents, sessions and ids"
          keys={["search", "show"]}
          firstPage={firstPage}
        />
        {(["since", "until"] as const).map((end) => (
          <label key={end} class="faint">
            {end === "since" ? "From" : "To"}{" "}
            <input
              type="date"
              defaultValue={route[end]}
              onChange={(event) => amendRoute({ ...firstPage, [end]: event.currentTarget.value })}
            />
          </label>
        ))}
      </div>
      <Trouble {...loaded} />
      {loaded.data?.length === 0 && <NoTrees route={route} />}
      {trees.length > 0 && (
        <div class="card trees" ref={rows}>
          <div class="tree heads" aria-hidden="true">
            {["Status", "Task", "Runs", "Tokens", "Cost", "Duration", "Started"].map((head) => (
              <span key={head}>{head}</span>
            ))}
          </div>
          {bySpend ? (
            trees.map((root) => <TreeRow key={root.runId} route={route} root={root} showsSession />)
          ) : (
            <Sessions route={route} trees={trees} />
          )}
        </div>
      )}
      <Pager
        links={{
          First: !!(route.before ?? route.skip) && { ...route, ...firstPage },
          [bySpend ? "Cheaper" : "Older"]: hasMore && { ...route, ...next },
        }}
      />
      <p class="keys">
        <kbd>/</kbd> search <kbd>j</kbd>
        <kbd>k</kbd> move <kbd>Enter</kbd> open <kbd>Esc</kbd> back
      </p>
    </>
  );
}

/** Each session's heading has the subtotal of all its trees that pass the filter, on any page. */
function Sessions({ route, trees }: { route: Route; trees: TreeInfo[] }): JSX.Element {
  const firstTrees = new Map(trees.toReversed().map((root) => [root.sessionId, root.runId]));
  // A subtotal may cover many runs, so it is read again only when the rows have changed.
  const seen = trees.reduce((sum, { tree }) => sum + tree.usage.requests + 1, 0);
  const query = { ...listFilterOf(route), of: [...firstTrees.values()].join(), seen };
  const totals = useData<SessionTotals[]>(pathOf(["sessions"], query), false).data;
  return (
    <>
      {[...new Set(trees.map((root) => root.sessionId))].map((session) => {
        const { account } = trees.find((root) => root.sessionId === session) ?? {};
        const total = totals?.find(({ sessionId }) => sessionId === session);
        return (
          <section key={session}>
            <h2>
              <a href={linkTo({ ...route, ...firstPage, session })} title="Show only this session">
                {account && `${account} / `}
                {sessionName(session)}
              </a>
              {total && <span class="subtotal">{`${count(total.trees, "tree")} · ${spend(total.usage)}`}</span>}
            </h2>
            {trees.map((root) => root.sessionId === session && <TreeRow key={root.runId} route={route} root={root} />)}
          </section>
        );
      })}
    </>
  );
}

function NoTrees({ route }: { route: Route }): JSX.Element {
  if (Object.values({ ...listOf(route), order: undefined }).some(Boolean)) {
    return (
      <Empty title="No tree matches">
        <p>A tree is listed when any of its runs passes the search and the filter.</p>
        <a class="button" href={linkTo({})}>
          Show all trees
        </a>
      </Empty>
    );
  }
  return (
    <Empty title="No runs yet">
      <p>Runs appear here as soon as any process that uses this store starts one.</p>
      <pre>await host.generate("Review the open pull requests");</pre>
      <p>If you expected some, check that the inspector and your program name the same store.</p>
    </Empty>
  );
}
