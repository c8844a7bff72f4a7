import type { BatchTotals, RunTimeline } from "legate";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { duration } from "./format.ts";
import { now } from "./freshness.ts";
import { linkTo, type Route } from "./route.ts";

/** The stretch of time that the bars of a page share. */
export interface Scale {
  from: number;
  to: number;
}

/** Ends soon after the latest work, so that a run which only waits does not shrink the bars of the others. */
export function scaleOf(runs: (RunTimeline & { batch?: BatchTotals })[]): Scale {
  const from = Math.min(...runs.map((run) => run.createdAt));
  const batchEnds = runs.flatMap(({ batch }) => (batch ? endOf(batch) : []));
  const lastWork = Math.max(
    ...batchEnds,
    ...runs.flatMap(({ endedAt, present }) =>
      present.length === 0
        ? (endedAt ?? now())
        : present.map(({ kind, from }) => (kind === "model" || kind === "tools" ? now() : from)),
    ),
  );
  const end = Math.max(...batchEnds, ...runs.map((run) => run.endedAt ?? now()));
  return { from, to: Math.max(from + 1, Math.min(end, lastWork + Math.max(100, (lastWork - from) / 4))) };
}

export function zoomOf({ zoom = "" }: Route): Scale | undefined {
  const [from = 0, to = 0] = zoom.split("-").map(Number);
  return to > from ? { from, to } : undefined;
}

function linkToZoom(route: Route, from: number, to: number): string {
  return linkTo({ ...route, zoom: `${Math.floor(from)}-${Math.ceil(to)}` });
}

/** Where a moment lies on a bar, from 0 to 100, or at its edge if it lies outside. */
export function percentOf(at: number, { from, to }: Scale): number {
  return Math.min(1, Math.max(0, (at - from) / (to - from))) * 100;
}

export function stretchOf(from: number, to: number, scale: Scale): { left: string; width: string } {
  return { left: `${percentOf(from, scale)}%`, width: `${percentOf(to, scale) - percentOf(from, scale)}%` };
}

export function Zoom({ route, scale, selected }: { route: Route; scale: Scale; selected?: RunTimeline }): JSX.Element {
  const { from, to } = scale;
  const half = (to - from) / 2;
  const own = selected && scaleOf([selected]);
  const links = [
    ["Earlier", "‹", linkToZoom(route, from - half, to - half)],
    ["Later", "›", linkToZoom(route, from + half, to + half)],
    ["Zoom out", "−", linkToZoom(route, from - half, to + half)],
    ["Zoom in", "+", linkToZoom(route, from + half / 2, to - half / 2)],
    ["Fit this run", "Fit this run", own && linkToZoom(route, own.from, own.to)],
    ["Fit all", "Fit all", route.zoom && linkTo({ ...route, zoom: undefined })],
  ];
  return (
    <nav class="zoom" aria-label="Zoom">
      {links.map(([label, sign, href]) => (
        <a key={label} class="button" href={href} aria-label={label} title={label} aria-disabled={!href}>
          {sign}
        </a>
      ))}
    </nav>
  );
}

const minute = 60_000;
const tickSteps = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000],
  ...[1, 2, 5, 10, 20, 60, 120, 360, 720, 1440, 2880, 10_080].map((minutes) => minutes * minute),
];

/** Its times count from `origin`. Dragging across it zooms to that stretch. */
export function Axis({ route, scale, origin }: { route: Route; scale: Scale; origin: number }): JSX.Element {
  const [drag, setDrag] = useState<[start: number, end: number]>();
  const length = scale.to - scale.from;
  const step = tickSteps.find((ms) => ms * 5 >= length) ?? length / 4;
  const first = Math.max(0, Math.ceil((scale.from - origin) / step) * step);
  const ticks = Array.from({ length: 5 }, (_, index) => first + index * step);
  const timeAt = ({ currentTarget, clientX }: PointerEvent): number => {
    const { left, width } = (currentTarget as HTMLElement).getBoundingClientRect();
    return scale.from + ((clientX - left) / width) * length;
  };
  const [from, to] = drag ? [Math.min(...drag), Math.max(...drag)] : [0, 0];
  return (
    <span
      class="axis"
      title="Drag to zoom"
      onPointerDown={(event) => {
        event.currentTarget.setPointerCapture(event.pointerId);
        setDrag([timeAt(event), timeAt(event)]);
      }}
      onPointerMove={(event) => drag && setDrag([drag[0], timeAt(event)])}
      onLostPointerCapture={() => {
        if (to - from > length / 200) location.assign(linkToZoom(route, from, to));
        setDrag(undefined);
      }}
    >
      {ticks
        .filter((ms) => origin + ms < scale.to - length / 10)
        .map((ms) => (
          <span key={ms} style={{ left: `${percentOf(origin + ms, scale)}%` }}>
            {ms ? duration(ms) : "0"}
          </span>
        ))}
      {drag && <i style={stretchOf(from, to, scale)} />}
    </span>
  );
}

export function endOf({ open, endedAt }: BatchTotals): number {
  return (open === 0 && endedAt) || now();
}
