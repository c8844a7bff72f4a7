import type { InspectorStatus } from "legate/inspector";
import { type JSX, render } from "preact";
import { useEffect } from "preact/hooks";
import { Approvals } from "./approvals.tsx";
import { Header } from "./header.tsx";
import { onKey } from "./keyboard.ts";
import { Empty } from "./parts.tsx";
import { useRoute } from "./route.ts";
import { RunPanel } from "./run-panel.tsx";
import { pathOf, useData } from "./server.ts";
import { TreeList } from "./tree-list.tsx";
import { TreeView } from "./tree-view.tsx";

function App(): JSX.Element {
  const route = useRoute();
  const status = useData<InspectorStatus>(pathOf(["status"]));
  const asking = status.data?.approvalCount;
  useEffect(() => {
    document.title = asking ? `(${asking}) Legate` : "Legate";
  }, [asking]);

  if (status.failure?.status === 401) {
    return (
      <Empty title="This link does not open the inspector">
        <p>{status.failure.message}</p>
      </Empty>
    );
  }
  return (
    <>
      <Header {...status} />
      <div class="panes">
        <main key={route.tree}>
          {/* Beside an open run, any other run's button would pass for its own. */}
          {!route.run &&
            (route.tree ? (
              <Approvals tree={route.tree} />
            ) : (
              <Approvals key={`${route.account} ${route.session}`} account={route.account} session={route.session} />
            ))}
          {route.tree ? <TreeView route={route} runId={route.tree} /> : <TreeList route={route} />}
        </main>
        {route.run && <RunPanel key={route.run} route={route} runId={route.run} />}
      </div>
    </>
  );
}

addEventListener("keydown", onKey);
render(<App />, document.body);
