import type { BatchTotals, TreeInfo, Usage } from "legate";
import type { ComponentChildren, JSX } from "preact";
import { ago, cost, count, duration, moment, number, sessionName, shortMoment, tokens } from "./format.ts";
import { now } from "./freshness.ts";
import { Badge } from "./parts.tsx";
import { linkTo, listOf, type Route } from "./route.ts";
import { endOf } from "./scale.tsx";
import { type StatusText, statusTextOfBatch, statusTextOfTree } from "./wording.ts";

export function TreeRow({
  route,
  root,
  showsSession,
}: {
  route: Route;
  root: TreeInfo;
  showsSession?: true;
}): JSX.Element {
  if (root.batch) return <BatchRow route={route} label={root.batch.task} batch={root.batch} />;
  const { runs, failed, usage, endedAt = now() } = root.tree;
  const statusText = statusTextOfTree(root);
  const to = { ...listOf(route), tree: root.runId };
  return (
    <Row
      to={to}
      statusText={statusText}
      label={root.label}
      runs={runs}
      usage={usage}
      from={root.createdAt}
      until={endedAt}
    >
      {[showsSession && sessionName(root.sessionId), root.agentId, statusText.reason].filter(Boolean).join(" · ")}
      {failed > 0 && runs > 1 && <span class="toned bad"> · {count(failed, "run")} failed</span>}
    </Row>
  );
}

/** It opens as the list of its items. */
function BatchRow({ route, label, batch }: { route: Route; label: string; batch: BatchTotals }): JSX.Element {
  const statusText = statusTextOfBatch(batch);
  const to = { ...listOf(route), batch: batch.id, before: undefined };
  return (
    <Row
      to={to}
      statusText={statusText}
      label={label}
      runs={batch.items}
      usage={batch.usage}
      from={batch.createdAt}
      until={endOf(batch)}
    >
      {`▸ A batch of ${count(batch.items, "item")} · ${statusText.reason}`}
    </Row>
  );
}

interface RowProps {
  to: Route;
  statusText: StatusText;
  label: string;
  runs: number;
  usage: Usage;
  from: number;
  until: number;
  children: ComponentChildren;
}

function Row({ to, statusText, label, runs, usage, from, until, children }: RowProps): JSX.Element {
  return (
    <a class="tree" data-row href={linkTo(to)}>
      <Badge {...statusText} />
      <span class="what">
        <b>{label}</b>
        <small>{children}</small>
      </span>
      <span data-unit={runs === 1 ? "run" : "runs"}>{number(runs)}</span>
      <span data-unit="tokens">{tokens(usage)}</span>
      <span>{cost(usage)}</span>
      <span>{duration(until - from)}</span>
      <time title={moment(from)}>
        {ago(from)}
        <small>{shortMoment(from)}</small>
      </time>
    </a>
  );
}
