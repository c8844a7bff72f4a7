import type { ConversationItem, ConversationPage } from "legate/inspector";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Files } from "./files.tsx";
import { cost, duration, excerptText, moment, number, tokens } from "./format.ts";
import { Pager, pagesOf, type TabProps, Trouble } from "./parts.tsx";
import { linkTo, linkToRun } from "./route.ts";
import { pathOf, useData } from "./server.ts";
import { ToolText } from "./tool-input.tsx";
import { useFollow } from "./use-scroll.ts";

/** That of an open run begins at its end, and follows it. */
export function Conversation({ route, run }: TabProps): JSX.Element {
  const [opening] = useState(run.phase === "done" ? "0" : "last");
  const offset = route.at ?? opening;
  // A journal only grows, so the page is read again only when its length has changed.
  const loaded = useData<ConversationPage>(
    pathOf(["runs", run.runId, "conversation"], { offset, seen: run.journalLength }),
    false,
  );
  const box = useFollow(offset === "last", offset);
  const page = loaded.data;
  const links = page && pagesOf(page.offset, page.limit, page.total, (at) => ({ ...route, at }));
  const pager = page && links && (
    <Pager links={{ ...links, Last: !!links.Last && { ...route, at: "last" } }}>
      {number(page.offset + 1)}–{number(page.offset + page.entries.length)} of {number(page.total)}
    </Pager>
  );
  return (
    <div class="tab" ref={box}>
      <Trouble {...loaded} />
      {pager}
      {page?.entries.map((entry) => (
        <Entry key={entry.offset} route={route} run={run} {...entry} />
      ))}
      {pager}
    </div>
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
  const { role, title, text, at, durationMs, usage, files, code, runId, artifactId } = item;
  const facts = [
    usage && `${tokens(usage)} tokens`,
    usage?.costUsd !== undefined && cost(usage),
    durationMs !== undefined && duration(durationMs),
    at && `+${duration(at - run.createdAt)}`,
  ];
  const shown = excerptText(item);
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
      {text && (isTool ? <ToolText text={shown} isCall={role === "call"} /> : <p>{shown}</p>)}
      {files && <Files files={files} />}
    </article>
  );
}
