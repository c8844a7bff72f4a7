import type { RunView } from "legate/inspector";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Actions } from "./actions.tsx";
import { Approvals } from "./approvals.tsx";
import { Changes } from "./changes.tsx";
import { Conversation } from "./conversation.tsx";
import { Details } from "./details.tsx";
import { Heading } from "./heading.tsx";
import { Trouble } from "./parts.tsx";
import { Report } from "./report.tsx";
import { linkTo, type Route, withoutRun } from "./route.ts";
import { pathOf, useData } from "./server.ts";

const tabs = { Conversation, Report, Changes, Details };

export function RunPanel({ route, runId }: { route: Route; runId: string }): JSX.Element {
  const loaded = useData<RunView>(pathOf(["runs", runId]));
  const run = loaded.data;
  const panel = useRef<HTMLElement>(null);
  useEffect(() => panel.current?.focus(), []);
  // The focus goes back to the row that opened the panel.
  const onClose = (): void => {
    const row = document.querySelector<HTMLElement>(".lane[aria-current=true]");
    addEventListener("hashchange", () => requestAnimationFrame(() => row?.focus()), { once: true });
  };
  const names = Object.keys(tabs).filter((tab) => tab !== "Changes" || run?.changed?.length || run?.conflicts?.length);
  const current = names.find((tab) => tab === route.tab) ?? "Conversation";
  const Tab = tabs[current as keyof typeof tabs];
  return (
    <aside class="panel" aria-label="Run" tabIndex={-1} ref={panel}>
      <header>
        <a class="button close" data-back href={linkTo(withoutRun(route))} onClick={onClose}>
          Close
        </a>
        <Trouble {...loaded} />
        {run && <Heading run={run} />}
        {run && <Actions run={run} />}
        <Approvals run={runId} />
      </header>
      {run && (
        <>
          <nav class="tabs" aria-label="Views of the run">
            {names.map((tab) => (
              <a key={tab} href={linkTo({ ...withoutRun(route), run: runId, tab })} aria-current={tab === current}>
                {tab}
              </a>
            ))}
          </nav>
          <Tab route={route} run={run} />
        </>
      )}
    </aside>
  );
}
