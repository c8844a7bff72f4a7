import type { BatchTotals } from "legate";
import type { JSX } from "preact";
import { count, duration, spend } from "./format.ts";
import { linkTo, type Route } from "./route.ts";
import { endOf, type Scale, stretchOf } from "./scale.tsx";
import { statusTextOfBatch } from "./wording.ts";

function openBatchesOf({ open }: Route): string[] {
  return open?.split(",") ?? [];
}

/** The one row of a batch in a timeline. It opens to show its workers. */
export function BatchLane({
  route,
  batch,
  level,
  scale,
}: {
  route: Route;
  batch: BatchTotals & { isOpen: boolean };
  level: number;
  scale: Scale;
}): JSX.Element {
  const { id, items, isOpen, createdAt, usage } = batch;
  const others = openBatchesOf(route).filter((other) => other !== id);
  const { tone, label, reason } = statusTextOfBatch(batch);
  return (
    <a
      class="lane batch"
      data-row
      href={linkTo({ ...route, open: (isOpen ? others : [...others, id]).join() })}
      aria-expanded={isOpen}
    >
      <span class="what" style={{ "--level": Math.min(level, 8) }}>
        <b>{`${isOpen ? "▾" : "▸"} A batch of ${count(items, "worker")}`}</b>
        <small>
          <span class={`state ${tone}`}>{label}</span> {reason}
        </small>
      </span>
      <span class="bar">
        <i class="span waiting" style={stretchOf(createdAt, endOf(batch), scale)} />
      </span>
      <span class="spend">
        {spend(usage)}
        <small>{duration(endOf(batch) - createdAt)}</small>
      </span>
    </a>
  );
}
