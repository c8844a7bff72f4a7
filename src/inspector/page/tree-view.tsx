import type { TreeInfo, TreeTimeline } from "legate";
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { Bar, Legend } from "./bar.tsx";
import { BatchLane } from "./batch.tsx";
import { Filters, filterOf } from "./filters.tsx";
import {
  cost,
  dollars,
  duration,
  isNameless,
  moment,
  number,
  runName,
  sessionName,
  shortMoment,
  spend,
  tokens,
} from "./format.ts";
import { now } from "./freshness.ts";
import { Empty, Facts, Pager, pagesOf, StatusLine, Trouble } from "./parts.tsx";
import { linkTo, listOf, type Route, withoutRun } from "./route.ts";
import { Axis, scaleOf, Zoom, zoomOf } from "./scale.tsx";
import { pathOf, useData } from "./server.ts";
import { useScrollMemory } from "./use-scroll.ts";
import { captionOf, statusTextOf, statusTextOfTree } from "./wording.ts";

const runsPerPage = 100;

/** The tree that `runId` is in, from the page that holds it. */
export function TreeView({ route, runId }: { route: Route; runId: string }): JSX.Element {
  const loaded = useData<TreeTimeline>(
    pathOf(["runs", runId, "tree"], {
      ...filterOf(route.match, route.only),
      fold: true,
      batches: route.open,
      offset: route.row,
      limit: runsPerPage,
    }),
  );
  const { data } = loaded;
  return (
    <>
      <nav class="crumbs" aria-label="Breadcrumb">
        <a data-back href={linkTo(listOf(route))}>
          Trees
        </a>
        {data && <a href={linkTo({ session: data.root.sessionId })}>{sessionName(data.root.sessionId)}</a>}
      </nav>
      <Trouble {...loaded} />
      {data && (
        <>
          <Summary root={data.root} />
          <div class="toolbar">
            <Filters route={route} label="Search this tree" keys={["match", "only"]} firstPage={{ row: undefined }} />
          </div>
          <Pager links={pagesOf(data.offset, runsPerPage, data.total, (row) => ({ ...route, row }))}>
            Runs {number(data.offset + 1)}–{number(data.offset + data.runs.length)} of {number(data.total)}
          </Pager>
          {data.runs.length > 0 ? (
            <Timeline route={route} view={loaded.path} {...data} />
          ) : (
            <Empty title="No run of this tree matches" />
          )}
        </>
      )}
    </>
  );
}

function Summary({ root }: { root: TreeInfo }): JSX.Element {
  const { runs, open, failed, usage, endedAt = now() } = root.tree;
  return (
    <header class="summary">
      <h1>{root.label}</h1>
      <StatusLine {...statusTextOfTree(root)} />
      <Facts
        facts={{
          Runs: number(runs),
          Open: open ? number(open) : undefined,
          Failed: failed ? number(failed) : undefined,
          Cost: cost(usage),
          "Saved by the cache": usage.cacheSavedUsd && dollars(usage.cacheSavedUsd),
          Tokens: tokens(usage),
          Requests: number(usage.requests),
          Duration: duration(endedAt - root.createdAt),
          Started: <time title={moment(root.createdAt)}>{shortMoment(root.createdAt)}</time>,
          Account: root.account,
          Host: isNameless(root.host) ? undefined : root.host,
        }}
      />
    </header>
  );
}

function Timeline({ route, view, root, runs }: TreeTimeline & { route: Route; view?: string }): JSX.Element {
  const scale = zoomOf(route) ?? scaleOf(runs);
  const rows = useScrollMemory(view);
  useEffect(
    () => document.querySelector(".lane[aria-current=true]")?.scrollIntoView({ block: "nearest" }),
    [route.run],
  );
  return (
    <section class="card timeline" aria-label="Timeline" ref={rows}>
      <div class="lane heads">
        <Zoom route={route} scale={scale} selected={runs.find((run) => run.runId === route.run)} />
        <Axis route={route} scale={scale} origin={root.createdAt} />
        <span class="spend">Spend</span>
      </div>
      {runs.flatMap((run) => {
        const statusText = statusTextOf(run);
        const href = linkTo({ ...withoutRun(route), run: run.runId, tab: route.tab });
        const { batch, level } = run;
        const heading = batch && <BatchLane key={batch.id} route={route} batch={batch} level={level} scale={scale} />;
        const lane = (
          <a key={run.runId} class="lane" data-row href={href} aria-current={run.runId === route.run}>
            <span class="what" style={{ "--level": Math.min(run.level, 8) }}>
              <span>
                <b>{runName(run)}</b> {run.label}
              </span>
              <small>
                <span class={`state ${statusText.tone}`}>{statusText.label}</span> {captionOf(statusText)}
              </small>
            </span>
            <Bar run={run} scale={scale} />
            <span class="spend">
              {spend(run.ownUsage)}
              <small>{duration((run.endedAt ?? now()) - run.createdAt)}</small>
            </span>
          </a>
        );
        return [heading, batch?.isOpen !== false && lane];
      })}
      <Legend />
    </section>
  );
}
