import type { TreeInfo, TreeTimeline } from "legate";
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { Axis, Bar, Legend, scaleOf } from "./bar.tsx";
import { ago, cost, duration, isNameless, moment, number, sessionName, tokens } from "./format.ts";
import { Empty, Facts, Filters, filterOf, Pager, pagesOf, StandingLine, Trouble } from "./parts.tsx";
import { linkTo, type Route, withoutRun } from "./route.ts";
import { pathOf, useData } from "./server.ts";
import { standingOfTree } from "./tree-list.tsx";
import { captionOf, standingOf } from "./wording.ts";

const runsPerPage = 100;

/** The tree that `runId` is in, from the page that holds it. */
export function TreeView({ route, runId }: { route: Route; runId: string }): JSX.Element {
  const loaded = useData<TreeTimeline>(
    pathOf(["runs", runId, "tree"], { ...filterOf(route), offset: route.row, limit: runsPerPage }),
  );
  const { data } = loaded;
  return (
    <>
      <nav class="crumbs" aria-label="Breadcrumb">
        <a data-back href={linkTo({})}>
          Trees
        </a>
        {data && <a href={linkTo({ session: data.root.sessionId })}>{sessionName(data.root.sessionId)}</a>}
      </nav>
      <Trouble {...loaded} />
      {data && (
        <>
          <Summary root={data.root} />
          <div class="toolbar">
            <Filters route={route} label="Search this tree" />
          </div>
          <Pager links={pagesOf(data.offset, runsPerPage, data.total, (row) => ({ ...route, row }))}>
            Runs {number(data.offset + 1)}–{number(data.offset + data.runs.length)} of {number(data.total)}
          </Pager>
          {data.runs.length > 0 ? <Timeline route={route} {...data} /> : <Empty title="No run of this tree matches" />}
        </>
      )}
    </>
  );
}

function Summary({ root }: { root: TreeInfo }): JSX.Element {
  const { runs, open, failed, usage, endedAt = Date.now() } = root.tree;
  return (
    <header class="summary">
      <h1>{root.label}</h1>
      <StandingLine {...standingOfTree(root)} />
      <Facts
        facts={{
          Runs: number(runs),
          Open: open ? number(open) : undefined,
          Failed: failed ? number(failed) : undefined,
          Cost: cost(usage),
          Tokens: tokens(usage),
          Requests: number(usage.requests),
          Duration: duration(endedAt - root.createdAt),
          Started: <time title={moment(root.createdAt)}>{ago(root.createdAt)}</time>,
          Host: isNameless(root.host) ? undefined : root.host,
        }}
      />
    </header>
  );
}

function Timeline({ route, root, runs }: TreeTimeline & { route: Route }): JSX.Element {
  const scale = scaleOf(runs);
  useEffect(
    () => document.querySelector(".lane[aria-current=true]")?.scrollIntoView({ block: "nearest" }),
    [route.run],
  );
  return (
    <section class="card timeline" aria-label="Timeline">
      <div class="lane heads" aria-hidden="true">
        <span>Run</span>
        <Axis scale={scale} origin={root.createdAt} />
        <span class="spend">Spend</span>
      </div>
      {runs.map((run) => {
        const standing = standingOf(run);
        const href = linkTo({ ...withoutRun(route), run: run.runId, tab: route.tab });
        return (
          <a key={run.runId} class="lane" data-row href={href} aria-current={run.runId === route.run}>
            <span class="what" style={{ "--level": Math.min(run.level, 8) }}>
              <span>
                <b>{run.workerId ? `${run.agentId} ${run.workerId}` : run.agentId}</b> {run.label}
              </span>
              <small>
                <span class={`state ${standing.tone}`}>{standing.label}</span> {captionOf(standing)}
              </small>
            </span>
            <Bar run={run} scale={scale} />
            <span class="spend">
              {run.ownUsage.costUsd === undefined ? `${tokens(run.ownUsage)} tok` : cost(run.ownUsage)}
              <small>{duration((run.endedAt ?? scale.to) - run.createdAt)}</small>
            </span>
          </a>
        );
      })}
      <Legend />
    </section>
  );
}
