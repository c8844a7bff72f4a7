import type { Page } from "legate";
import type { JSX } from "preact";
import { number } from "./format.ts";
import { Empty, Pager, pagesOf, SearchBox, Trouble } from "./parts.tsx";
import type { TabProps } from "./run-panel.tsx";
import { pathOf, useData } from "./server.ts";

const charsPerPage = 50_000;

/** The run's latest report, or a long tool result that was set aside. */
export function Report({ route, run }: TabProps): JSX.Element {
  const artifactId = route.artifact ?? run.report?.artifactId;
  const loaded = useData<Page>(
    artifactId && pathOf(["artifacts", artifactId], { offset: route.at, search: route.find }),
    false,
  );
  if (!artifactId) {
    return (
      <Empty title={run.kind === "turn" ? "A turn has no report" : "No report yet"}>
        <p>A worker writes one when it pauses or ends. The conversation holds all that this run has done.</p>
      </Empty>
    );
  }
  const page = loaded.data;
  return (
    <>
      <SearchBox
        label={route.artifact ? "Find lines in this result" : "Find lines in the report"}
        value={route.find}
        change={(find) => ({ find, at: undefined })}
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
      {page && (page.content ? <pre class="report">{page.content}</pre> : <Empty title="No line matches" />)}
    </>
  );
}
