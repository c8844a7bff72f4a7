import type { RunTimeline, Span } from "legate";
import type { JSX } from "preact";
import { now } from "./freshness.ts";
import { percentOf, type Scale, stretchOf } from "./scale.tsx";
import { describeMark, describeSpan, lengthOf, toneOf } from "./wording.ts";

export function Bar({ run, scale }: { run: RunTimeline; scale: Scale }): JSX.Element {
  const isInView = (from: number, to: number): boolean => to >= scale.from && from <= scale.to;
  const spanOf = (span: Span, index: number): JSX.Element | false => {
    const { kind, from, to = now(), unknown } = span;
    const isInstant = kind === "queued" && span.to !== undefined && to - from < (scale.to - scale.from) / 500;
    const edges = [to > scale.to || span.to === undefined ? "lasting" : "", unknown ? `unknown-${unknown}` : ""];
    return (
      !isInstant &&
      isInView(from, to) && (
        <i
          key={index}
          class={`span ${toneOf(span)} ${edges.join(" ")}`}
          style={stretchOf(from, to, scale)}
          title={`${describeSpan(span)} · ${lengthOf(span)}`}
        />
      )
    );
  };
  return (
    <span class="bar">
      {[...run.spans, ...run.present].map(spanOf)}
      {run.marks.map(
        (mark, index) =>
          isInView(mark.at, mark.at) && (
            <i
              key={index}
              class={`mark ${mark.kind}`}
              style={{ left: `${percentOf(mark.at, scale)}%` }}
              title={describeMark(mark)}
            />
          ),
      )}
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
  "span outage": "Outage",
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
