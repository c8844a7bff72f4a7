import { expect, onTestFinished, test } from "vitest";
import type { Operation } from "../../src/core/store.ts";
import { openApprovals, openQuestions } from "../../src/store/approvals.ts";
import { eraseSession, openRunsOf } from "../../src/store/erasure.ts";
import { pendingWorkers, unreadWorkers } from "../../src/store/inboxes.ts";
import { all } from "../../src/store/sql.ts";
import { Database } from "../../src/store/sqlite/database.ts";

/** How SQLite would answer each statement. A store's rows have no bearing on that, since it never counts them. */
function* plansOf(operation: Operation<unknown>): Operation<string[]> {
  const plans: string[] = [];
  for (let step = operation.next(); !step.done; step = operation.next(yield step.value)) {
    if (!("sql" in step.value)) continue;
    const rows = yield* all<{ detail: string }>(`EXPLAIN QUERY PLAN ${step.value.sql}`, ...step.value.params);
    plans.push(...rows.map(({ detail }) => detail));
  }
  return plans;
}

test.each<[string, () => Operation<unknown>, string]>([
  ["a session's pending workers", () => pendingWorkers("host", "session"), "unclaimed_workers"],
  ["a session's unread workers", () => unreadWorkers("host", "session", 10), "unclaimed_workers"],
  ["all open approvals", () => openApprovals(undefined), "open_approvals"],
  ["a session's open questions", () => openQuestions("host", "session"), "open_approvals"],
  ["an account's open runs", () => openRunsOf("host", ["account", "acme"]), "open_runs"],
  ["a session's open runs", () => openRunsOf("host", ["session", "session"]), "open_runs"],
  ["the approvals of a session that is erased", () => eraseSession("host", "session"), "approvals_by_session"],
  ["the texts that it banked", () => eraseSession("host", "session"), "artifacts_of_no_run"],
])("finding %s does not go through the store's whole past", (_, start, index) => {
  const database = new Database(":memory:", "node");
  onTestFinished(() => database.close());
  expect(database.run(plansOf(start())).join("\n")).toContain(`INDEX ${index}`);
});
