import type { EditList } from "legate/inspector";
import type { JSX } from "preact";
import { Facts, type TabProps, Trouble } from "./parts.tsx";
import { pathOf, useData } from "./server.ts";
import { Patch, ToolText } from "./tool-input.tsx";

/** The files that a worker changed, their diff, and each call by which it did so. */
export function Changes({ run }: TabProps): JSX.Element {
  const loaded = useData<EditList>(pathOf(["runs", run.runId, "edits"], { seen: run.journalLength }), false);
  const diff = loaded.data?.diff;
  const paths = (list?: string[]): JSX.Element | undefined => (list?.length ? <pre>{list.join("\n")}</pre> : undefined);
  return (
    <div class="tab">
      <Facts
        facts={{
          Changed: paths(run.changed),
          "Could not be merged": paths(run.conflicts),
          "Its work is kept at": run.kept && <code>{run.kept}</code>,
        }}
      />
      <Trouble {...loaded} />
      {loaded.data?.whyNoDiff && <p class="faint">There is no diff: {loaded.data.whyNoDiff}</p>}
      {diff && <Patch text={diff.text} />}
      {!!diff?.omitted && <p class="faint">The diff is cut here. The command "legate diff" prints all of it.</p>}
      {loaded.data?.edits.map(({ name, input }, index) => (
        <article key={index} class="said result">
          <code>{name}</code>
          <ToolText text={input} isCall />
        </article>
      ))}
      {!!loaded.data?.omitted && <p class="faint">The conversation has {loaded.data.omitted} more.</p>}
    </div>
  );
}
