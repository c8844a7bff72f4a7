import type { RunView } from "legate/inspector";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Actions } from "./actions.tsx";
import { Approvals, type Requests } from "./approvals.tsx";
import { Conversation } from "./conversation.tsx";
import { Details } from "./details.tsx";
import { StandingLine, Trouble } from "./parts.tsx";
import { Report } from "./report.tsx";
import { linkTo, type Route, withoutRun } from "./route.ts";
import { pathOf, useData } from "./server.ts";
import { standingOf } from "./wording.ts";

const tabs = { Conversation, Report, Details };

export interface TabProps {
  route: Route;
  run: RunView;
}

export function RunPanel({
  route,
  runId,
  approvals,
}: {
  route: Route;
  runId: string;
  approvals: Requests;
}): JSX.Element {
  const loaded = useData<RunView>(pathOf(["runs", runId]));
  const run = loaded.data;
  const panel = useRef<HTMLElement>(null);
  useEffect(() => panel.current?.focus(), []);
  // The focus goes back to the row that opened the panel.
  const onClose = (): void => {
    const row = document.querySelector<HTMLElement>(".lane[aria-current=true]");
    addEventListener("hashchange", () => requestAnimationFrame(() => row?.focus()), { once: true });
  };
  const current = Object.keys(tabs).find((tab) => tab === route.tab) ?? "Conversation";
  const Tab = tabs[current as keyof typeof tabs];
  return (
    <aside class="panel" aria-label="Run" tabIndex={-1} ref={panel}>
      <header>
        <a class="button close" data-back href={linkTo(withoutRun(route))} onClick={onClose}>
          Close
        </a>
        <Trouble {...loaded} />
        {run && <Heading run={run} />}
        <Approvals approvals={approvals.filter((request) => request.runId === runId)} />
      </header>
      {run && (
        <>
          <nav class="tabs" aria-label="Views of the run">
            {Object.keys(tabs).map((tab) => (
              <a key={tab} href={linkTo({ ...withoutRun(route), run: runId, tab })} aria-current={tab === current}>
                {tab}
              </a>
            ))}
          </nav>
          <div class="tab">
            <Tab route={route} run={run} />
          </div>
        </>
      )}
    </aside>
  );
}

function Heading({ run }: { run: RunView }): JSX.Element {
  const problem = run.phase === "done" && (run.error ?? run.extractionError);
  return (
    <>
      <p class="faint">{[run.agentId, run.workerId, run.model].filter(Boolean).join(" · ")}</p>
      <h2>{run.label}</h2>
      <StandingLine {...standingOf(run)} />
      {problem && <p class="notice bad">{problem}</p>}
      {run.phase === "paused" && run.nextPlan && <p class="notice paused">Its latest words: {run.nextPlan.text}</p>}
      <Actions run={run} />
    </>
  );
}
