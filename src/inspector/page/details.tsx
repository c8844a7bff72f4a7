import type { Usage } from "legate";
import type { JSX } from "preact";
import { Bar } from "./bar.tsx";
import { cost, dollars, duration, isNameless, moment, number, sessionName } from "./format.ts";
import { Facts, type TabProps } from "./parts.tsx";
import { linkToRun } from "./route.ts";
import { scaleOf } from "./scale.tsx";
import { describeMark, describeSpan, lengthOf, toneOf } from "./wording.ts";

const usageRows: Record<string, (usage: Usage) => string> = {
  Requests: (usage) => number(usage.requests),
  "Input tokens": (usage) => number(usage.input),
  "Of those, cached": (usage) => number(usage.cachedInput),
  "Output tokens": (usage) => number(usage.output),
  Cost: cost,
  "Saved by the cache": ({ cacheSavedUsd }) => (cacheSavedUsd ? dollars(cacheSavedUsd) : "–"),
};

const eventsShown = 300;

export function Details({ run }: TabProps): JSX.Element {
  const events = [
    ...[...run.spans, ...run.present].map((span) => ({
      order: span.unknown === "from" ? span.from + 0.5 : span.from,
      at: span.unknown === "from" ? undefined : span.from,
      look: `span ${toneOf(span)}`,
      text: describeSpan(span),
      runId: span.calls === 1 ? span.runId : undefined,
      took: lengthOf(span),
    })),
    ...run.marks.map((mark) => ({
      order: mark.at,
      at: mark.at,
      look: `mark ${mark.kind}`,
      text: describeMark(mark),
      runId: mark.runId,
      took: "",
    })),
  ].sort((a, b) => a.order - b.order);
  return (
    <div class="tab">
      <table>
        <thead>
          <tr>
            <th>Usage</th>
            <th>This run</th>
            <th>With its workers</th>
          </tr>
        </thead>
        <tbody>
          {Object.entries(usageRows).map(([name, show]) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td>{show(run.ownUsage)}</td>
              <td>{show(run.usage)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <h3>
        Where its time went{events.length > eventsShown && ` (the latest ${eventsShown} of ${number(events.length)})`}
      </h3>
      <Bar run={run} scale={scaleOf([run])} />
      <ol class="events">
        {events.slice(-eventsShown).map(({ at, look, text, runId, took }, index) => (
          <li key={index}>
            <time>{at === undefined ? "?" : `+${duration(at - run.createdAt)}`}</time>
            <i class={look} />
            {runId ? <a href={linkToRun(runId)}>{text}</a> : <span>{text}</span>}
            <time>{took}</time>
          </li>
        ))}
      </ol>
      <Facts
        facts={{
          Id: <code>{run.runId}</code>,
          Parent: run.parentRunId && (
            <a href={linkToRun(run.parentRunId)}>
              <code>{run.parentRunId}</code>
            </a>
          ),
          Session: sessionName(run.sessionId),
          Host: isNameless(run.host) ? "No name" : run.host,
          Depth: run.depth,
          Created: moment(run.createdAt),
          "Latest outcome": run.status && `${run.status} (${run.stopReason})`,
          "Waste signals": run.wasteSignals?.join(", "),
        }}
      />
    </div>
  );
}
