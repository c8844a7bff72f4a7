import type { Usage } from "legate";
import type { JSX } from "preact";
import { Bar, scaleOf } from "./bar.tsx";
import { cost, duration, isNameless, moment, number, sessionName } from "./format.ts";
import { Facts } from "./parts.tsx";
import { linkToRun } from "./route.ts";
import type { TabProps } from "./run-panel.tsx";
import { describeMark, describeSpan, toneOf } from "./wording.ts";

const usageRows: Record<string, (usage: Usage) => string> = {
  Requests: (usage) => number(usage.requests),
  "Input tokens": (usage) => number(usage.input),
  "Of those, cached": (usage) => number(usage.cachedInput),
  "Output tokens": (usage) => number(usage.output),
  Cost: cost,
};

const eventsShown = 300;

export function Details({ run }: TabProps): JSX.Element {
  const scale = scaleOf([run]);
  const events = [
    ...[...run.spans, ...run.present].map((span) => ({
      at: span.from,
      look: `span ${toneOf(span)}`,
      text: describeSpan(span),
      runId: span.calls === 1 ? span.runId : undefined,
      took: duration((span.to ?? scale.to) - span.from),
    })),
    ...run.marks.map((mark) => ({
      at: mark.at,
      look: `mark ${mark.kind}`,
      text: describeMark(mark),
      runId: mark.runId,
      took: "",
    })),
  ].sort((a, b) => a.at - b.at);
  return (
    <>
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
      <Bar run={run} scale={scale} />
      <ol class="events">
        {events.slice(-eventsShown).map(({ at, look, text, runId, took }, index) => (
          <li key={index}>
            <time>+{duration(at - run.createdAt)}</time>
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
    </>
  );
}
