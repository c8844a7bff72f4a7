import type { ConversationItem, ConversationPage } from "legate/inspector";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { duration, moment, number, tokens } from "./format.ts";
import { Pager, pagesOf, Trouble } from "./parts.tsx";
import { linkTo, linkToRun } from "./route.ts";
import type { TabProps } from "./run-panel.tsx";
import { pathOf, useData } from "./server.ts";

export function Conversation({ route, run }: TabProps): JSX.Element {
  // A journal only grows, so the page is read again only when its length has changed.
  const loaded = useData<ConversationPage>(
    pathOf(["runs", run.runId, "conversation"], { offset: route.at, seen: run.journalLength }),
    false,
  );
  const page = loaded.data;
  return (
    <>
      <Trouble {...loaded} />
      {page && (
        <Pager links={pagesOf(page.offset, page.limit, page.total, (at) => ({ ...route, at }))}>
          {number(page.offset + 1)}–{number(page.offset + page.entries.length)} of {number(page.total)}
        </Pager>
      )}
      {page?.entries.map((entry) => (
        <Entry key={entry.offset} route={route} run={run} {...entry} />
      ))}
    </>
  );
}

function Entry({ offset, items, cut, ...tab }: ConversationPage["entries"][number] & TabProps): JSX.Element {
  const [expanded, setExpanded] = useState(false);
  const whole = useData<ConversationPage>(
    expanded ? pathOf(["runs", tab.run.runId, "conversation"], { offset, whole: true }) : undefined,
    false,
  );
  return (
    <>
      {(whole.data?.entries[0]?.items ?? items).map((item, index) => (
        <Said key={index} item={item} {...tab} />
      ))}
      {expanded && <Trouble {...whole} />}
      {cut && !expanded && (
        <button type="button" onClick={() => setExpanded(true)}>
          Show all of it
        </button>
      )}
    </>
  );
}

function Said({ item, route, run }: { item: ConversationItem } & TabProps): JSX.Element {
  const { role, title, text, omitted, at, durationMs, usage, code, runId, artifactId } = item;
  const facts = [
    usage && `${tokens(usage)} tokens`,
    durationMs !== undefined && duration(durationMs),
    at && `+${duration(at - run.createdAt)}`,
  ];
  const shown = `${text}${omitted ? "…" : ""}`;
  const isTool = role === "call" || role === "result";
  return (
    <article class={`said ${role}${code ? " failed" : ""}`}>
      <header>
        <b>
          {isTool ? (
            <>
              {role === "call" ? "Calls" : "Result of"} <code>{title}</code>
            </>
          ) : (
            title
          )}
        </b>
        {code && <span class="badge bad">{code}</span>}
        {runId && <a href={linkToRun(runId)}>Open its run</a>}
        {artifactId && (
          <a href={linkTo({ ...route, tab: "Report", artifact: artifactId, at: undefined })}>Whole result</a>
        )}
        <time title={at ? moment(at) : undefined}>{facts.filter(Boolean).join(" · ")}</time>
      </header>
      {text && (isTool ? <pre>{indented(shown)}</pre> : <p>{shown}</p>)}
    </article>
  );
}

/** Lays out long JSON, unless reading it would change what it says, as it does for a very large number. */
function indented(text: string): string {
  try {
    const value = JSON.parse(text);
    return text.length > 80 && JSON.stringify(value) === text ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}
