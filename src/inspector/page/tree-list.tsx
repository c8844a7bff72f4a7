import type { TreeInfo } from "legate";
import type { JSX } from "preact";
import { ago, cost, count, duration, moment, number, sessionName, tokens } from "./format.ts";
import { Badge, Empty, Filters, filterOf, Pager, Trouble } from "./parts.tsx";
import { linkTo, type Route } from "./route.ts";
import { pathOf, useData } from "./server.ts";
import { type Standing, standingOf } from "./wording.ts";

const treesPerPage = 50;

export function TreeList({ route }: { route: Route }): JSX.Element {
  // One more than a page shows whether there is another.
  const loaded = useData<TreeInfo[]>(
    pathOf(["runs"], { ...filterOf(route), before: route.before, limit: treesPerPage + 1 }),
  );
  const trees = loaded.data?.slice(0, treesPerPage) ?? [];
  const sessions = [...new Set(trees.map((tree) => tree.sessionId))];
  const hasOlder = (loaded.data?.length ?? 0) > treesPerPage;
  return (
    <>
      <div class="toolbar">
        <h1>Trees</h1>
        {route.session && (
          <a
            class="button"
            href={linkTo({ ...route, session: undefined, before: undefined })}
            title="Show every session"
          >
            {sessionName(route.session)} ×
          </a>
        )}
        <Filters route={route} label="Search tasks, agents, sessions and ids" />
      </div>
      <Trouble {...loaded} />
      {loaded.data?.length === 0 && <NoTrees route={route} />}
      {trees.length > 0 && (
        <div class="card trees">
          <div class="tree heads" aria-hidden="true">
            {["Status", "Task", "Runs", "Tokens", "Cost", "Duration", "Started"].map((head) => (
              <span key={head}>{head}</span>
            ))}
          </div>
          {sessions.map((session) => (
            <section key={session}>
              <h2>
                <a href={linkTo({ ...route, session, before: undefined })} title="Show only this session">
                  {sessionName(session)}
                </a>
              </h2>
              {trees.map((root) => root.sessionId === session && <TreeRow key={root.runId} root={root} />)}
            </section>
          ))}
        </div>
      )}
      <Pager
        links={{
          Newest: !!route.before && { ...route, before: undefined },
          Older: hasOlder && { ...route, before: trees.at(-1)?.runId },
        }}
      />
      <p class="keys">
        <kbd>/</kbd> search <kbd>j</kbd>
        <kbd>k</kbd> move <kbd>Enter</kbd> open <kbd>Esc</kbd> back
      </p>
    </>
  );
}

/** A turn may end while its background workers go on. */
export function standingOfTree(root: TreeInfo): Standing {
  const standing = standingOf(root);
  if (root.phase !== "done" || root.tree.open === 0) return standing;
  return {
    tone: "waiting",
    label: "Open",
    reason: `${standing.label}, with ${count(root.tree.open, "run")} still open`,
  };
}

function TreeRow({ root }: { root: TreeInfo }): JSX.Element {
  const { tree, createdAt } = root;
  const standing = standingOfTree(root);
  return (
    <a class="tree" data-row href={linkTo({ tree: root.runId })}>
      <Badge {...standing} />
      <span class="what">
        <b>{root.label}</b>
        <small>
          {[root.agentId, standing.reason].filter(Boolean).join(" · ")}
          {tree.failed > 0 && tree.runs > 1 && <span class="toned bad"> · {count(tree.failed, "run")} failed</span>}
        </small>
      </span>
      <span data-unit={tree.runs === 1 ? "run" : "runs"}>{number(tree.runs)}</span>
      <span data-unit="tokens">{tokens(tree.usage)}</span>
      <span>{cost(tree.usage)}</span>
      <span>{duration((tree.endedAt ?? Date.now()) - createdAt)}</span>
      <time title={moment(createdAt)}>{ago(createdAt)}</time>
    </a>
  );
}

function NoTrees({ route }: { route: Route }): JSX.Element {
  if (route.search || route.show || route.session || route.before) {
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
