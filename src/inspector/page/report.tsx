import type { Page } from "legate";
import type { JSX } from "preact";
import { number } from "./format.ts";
import { Empty, Pager, pagesOf, SearchBox, type TabProps, Trouble } from "./parts.tsx";
import { linkTo, type Route } from "./route.ts";
import { pathOf, useData } from "./server.ts";
import { useFollow } from "./use-scroll.ts";

const charsPerPage = 50_000;
/** How much is shown ahead of a line that was found. */
const leadChars = 400;

/** The run's latest report, or a long tool result that was set aside. */
export function Report({ route, run }: TabProps): JSX.Element {
  const artifactId = route.artifact ?? run.report?.artifactId;
  const path = artifactId && pathOf(["artifacts", artifactId], { offset: route.at, search: route.find });
  const loaded = useData<Page>(path, false);
  const box = useFollow(false, loaded.path);
  if (!artifactId) {
    return (
      <Empty title={run.kind === "turn" ? "A turn has no report" : "No report yet"}>
        <p>A worker writes one when it pauses or ends. The conversation holds all that this run has done.</p>
      </Empty>
    );
  }
  // The lines that a search found and a page of the text must not be taken for each other.
  const page = loaded.path === path ? loaded.data : undefined;
  return (
    <div class="tab" ref={box}>
      <SearchBox
        label={route.artifact ? "Find lines in this result" : "Find lines in the report"}
        value={route.find}
        change={(find) => ({ find, at: undefined, hit: undefined })}
      />
      <Trouble {...loaded} />
      {page && route.find && (
        <Pager
          links={{
            First: page.offset > 0 && { ...route, at: undefined },
            Next: page.hasMore && { ...route, at: String(page.nextOffset) },
          }}
        />
      )}
      {page && !route.find && (
        <Pager links={pagesOf(Number(route.at ?? 0), charsPerPage, page.totalSize, (at) => ({ ...route, at }))}>
          From character {number(page.offset + 1)} of {number(page.totalSize)}
        </Pager>
      )}
      {page && (route.find ? <Hits route={route} page={page} /> : <Text page={page} hit={Number(route.hit)} />)}
    </div>
  );
}

function Text({ page: { content, offset }, hit }: { page: Page; hit: number }): JSX.Element {
  const start = hit >= offset ? hit - offset : content.length;
  const [line = ""] = content.slice(start).split("\n", 1);
  return (
    <pre class="report">
      {content.slice(0, start)}
      {line && <mark>{line}</mark>}
      {content.slice(start + line.length)}
    </pre>
  );
}

/** Each line that was found leads to its place in the text. */
function Hits({ route, page }: { route: Route; page: Page }): JSX.Element {
  if (!page.content) return <Empty title="No line matches" />;
  return (
    <ol class="hits">
      {[...page.content.matchAll(/^(\d+): ([^\n]*)/gm)].map(([, hit, line]) => (
        <li key={hit}>
          <a href={linkTo({ ...route, find: undefined, hit, at: String(Math.max(0, Number(hit) - leadChars)) })}>
            <code>{line}</code>
            <small>{Math.floor((Number(hit) / page.totalSize) * 100)}% in</small>
          </a>
        </li>
      ))}
    </ol>
  );
}
