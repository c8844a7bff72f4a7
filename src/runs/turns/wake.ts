import type { RunSpec } from "../../core/run.ts";
import type { Store } from "../../core/store.ts";
import { prompts } from "../../core/wording.ts";
import { calledUnder } from "../../store/control.ts";
import { findRun } from "../../store/queries.ts";
import { dueWake, readHead, sessionsWithOutcomes } from "../../store/turn-order.ts";
import { outsideAnyCall } from "../base/call-frames.ts";
import { hostCaller } from "../start/host-caller.ts";
import { launch, type StartPorts } from "../start/launch.ts";

/** The most turns in a row that workers may begin. After that their outcomes wait for a person's next message. */
const mostWakes = 8;

/**
 * Starts one turn to hand a silent conversation the outcomes that have landed since its last. Any number of nodes may
 * try at once, since only one of them can move the session's head.
 */
export async function wake(ports: StartPorts, sessionId: string): Promise<void> {
  const { node, binder } = ports;
  if (node.closing) return;
  node.waits.hold();
  try {
    // Read first, so that a turn which joins the conversation meanwhile refuses this one.
    const { head, previous } = await node.store.read(readHead, node.host, sessionId);
    const due = await node.store.read(dueWake, node.host, sessionId);
    if (!due || !previous) return;
    const wakes = await placeInChain(node.store, previous);
    if (wakes > mostWakes) return;

    const { lineage, context, models } = await binder.rebind(due.runId, due.spec);
    const { kind, agentId, ownSystem, system, call, maxSteps, maxOutputTokens, temperature } = due.spec;
    const { timeLimitMs, stallTimeoutMs, awaitDelegates, wantedTools } = due.spec;
    const caller = outsideAnyCall(() => hostCaller(ports, { sessionId }));
    // It inherits the earlier turn's budgets as a worker would, and so spends what that left.
    await launch(
      ports,
      { ...caller, context, lineage: { ...lineage, turnId: "" } },
      {
        settings: {
          ...{ kind, agentId, maxSteps, maxOutputTokens, temperature },
          ...{ timeLimitMs, stallTimeoutMs, awaitDelegates, wantedTools },
          label: "Workers have finished",
          task: prompts.woken,
          system: (ownSystem ?? system) || undefined,
          call: call && { ...call, toolChoice: undefined },
          after: previous.runId,
          sent: { wake: true, wakes },
        },
        models,
        tools: lineage.tools,
        hasFiles: previous.spec.hasFiles,
        sending: { head },
        stays: true,
      },
    );
  } finally {
    node.waits.unhold();
  }
}

/** Makes up for the wakes that fell due while no process was there to start them. */
export async function wakeAll(ports: StartPorts): Promise<void> {
  const { store, host, tasks, named } = ports.node;
  if (!named) return;
  const wakes = (await store.read(sessionsWithOutcomes, host)).map((sessionId) => wake(ports, sessionId));
  for (const waking of wakes) tasks.own(waking);
  await Promise.allSettled(wakes);
}

/** A wake that set no worker going leads to no other, so it is no link. One that failed is, or it would be tried for ever. */
async function placeInChain(store: Store, { runId, spec }: { runId: string; spec: RunSpec }): Promise<number> {
  const before = spec.sent?.wakes ?? 0;
  const [info, called] = await Promise.all([store.read(findRun, runId), store.read(calledUnder, runId, "")]);
  return before > 0 && info?.stopReason === "completed" && called.length === 0 ? before : before + 1;
}
