import type { RunTimeline, Span } from "legate";
import type { JSX } from "preact";
import { duration } from "./format.ts";
import { describeMark, describeSpan, toneOf } from "./wording.ts";

/** The stretch of time that the bars of a page share. */
export interface Scale {
  from: number;
  to: number;
}

export function scaleOf(runs: RunTimeline[]): Scale {
  const from = Math.min(...runs.map((run) => run.createdAt));
  return { from, to: Math.max(from + 1, ...runs.map((run) => run.endedAt ?? Date.now())) };
}

function share(ms: number, { from, to }: Scale): string {
  return `${(ms / (to - from)) * 100}%`;
}

export function Bar({ run, scale }: { run: RunTimeline; scale: Scale }): JSX.Element {
  const spanOf = (span: Span, index: number): JSX.Element | false => {
    const ms = (span.to ?? scale.to) - span.from;
    const isInstant = span.kind === "queued" && span.to !== undefined && ms < (scale.to - scale.from) / 500;
    return (
      !isInstant && (
        <i
          key={index}
          class={`span ${toneOf(span)}${span.to === undefined ? " lasting" : ""}`}
          style={{ left: share(span.from - scale.from, scale), width: share(ms, scale) }}
          title={`${describeSpan(span)} · ${duration(ms)}`}
        />
      )
    );
  };
  return (
    <span class="bar">
      {[...run.spans, ...run.present].map(spanOf)}
      {run.marks.map((mark, index) => (
        <i
          key={index}
          class={`mark ${mark.kind}`}
          style={{ left: share(mark.at - scale.from, scale) }}
          title={describeMark(mark)}
        />
      ))}
    </span>
  );
}

const minute = 60_000;
const tickSteps = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000],
  ...[1, 2, 5, 10, 20, 60, 120, 360, 720, 1440, 2880, 10_080].map((minutes) => minutes * minute),
];

/** Its times count from `origin`. */
export function Axis({ scale, origin }: { scale: Scale; origin: number }): JSX.Element {
  const length = scale.to - scale.from;
  const step = tickSteps.find((ms) => ms * 5 >= length) ?? length / 4;
  const first = Math.ceil((scale.from - origin) / step) * step;
  const ticks = Array.from({ length: 5 }, (_, index) => first + index * step);
  return (
    <span class="axis">
      {ticks
        .filter((ms) => origin + ms < scale.to - length / 10)
        .map((ms) => (
          <span key={ms} style={{ left: share(origin + ms - scale.from, scale) }}>
            {ms ? duration(ms) : "0"}
          </span>
        ))}
    </span>
  );
}

const legend = {
  "span queued": "Queued",
  "span model": "Model",
  "span tools": "Tools",
  "span waiting": "Waiting",
  "span approval": "Approval",
  "span paused": "Paused",
  "mark join": "Join",
  "mark refusal": "Refusal",
  "mark error": "Error",
  "mark steering": "Steered",
};

export function Legend(): JSX.Element {
  return (
    <ul class="legend" aria-label="Legend">
      {Object.entries(legend).map(([look, label]) => (
        <li key={look}>
          <i class={look} />
          {label}
        </li>
      ))}
    </ul>
  );
}
