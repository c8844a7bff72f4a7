import { limits } from "../core/limits.ts";
import type { Caller } from "../runs/base/caller.ts";
import { awaitCancelled } from "../runs/control/cancel.ts";
import { launch, type StartPorts } from "../runs/start/launch.ts";
import { type GenerateOptions, planTurn } from "../runs/turns/turn-plan.ts";
import { abortRuns } from "../store/cancellation.ts";
import { openTurnsUpTo, readHead } from "../store/turn-order.ts";

/** What `send` takes: the options of a turn, but for those that would give it another history. */
export interface SendOptions
  extends Omit<GenerateOptions, "input" | "messages" | "continueFrom" | "sessionId" | "account"> {
  /**
   * What to do while an earlier turn is at work. `queue`, the default, waits for it. `steer` gives it this message before
   * its next model call. `interrupt` ends it.
   */
  whenBusy?: "queue" | "steer" | "interrupt";
  /** Whether a worker that lands after this turn has ended starts another. Default true. */
  wake?: boolean;
}

/** Stores a message as the next turn of its session's conversation, and gives the run that will answer it. */
export async function admitMessage(
  ports: StartPorts,
  caller: Caller,
  options: SendOptions & Pick<GenerateOptions, "input">,
): Promise<string> {
  const { store, host } = ports.node;
  const { whenBusy = "queue", wake = true } = options;
  const sessionId = caller.lineage.rootSession;
  // A message that interrupts ends those before it.
  const most = whenBusy === "interrupt" ? undefined : limits.openMessages;
  const plan = await planTurn(ports, caller, options, {});
  for (;;) {
    const { head, previous } = await store.read(readHead, host, sessionId);
    caller.lineage = { ...caller.lineage, conversation: previous?.spec.conversation ?? "" };
    const verdict = await launch(ports, caller, {
      ...plan,
      settings: { ...plan.settings, after: previous?.runId, sent: { wake, wakes: 0 } },
      hasFiles: previous?.spec.hasFiles,
      streamed: true,
      // A running turn can be given only text.
      sending: { head, steers: whenBusy === "steer" && !plan.files?.length, most },
    });
    if (verdict.refused) continue;
    if (verdict.started && whenBusy === "interrupt") await endEarlierTurns(ports, sessionId, previous?.runId);
    return verdict.runId;
  }
}

/** Resolves once they have been told to end. A failure is only warned of, since the message has been taken. */
async function endEarlierTurns(ports: StartPorts, sessionId: string, last: string | undefined): Promise<void> {
  const { store, host, tasks } = ports.node;
  const told = store
    .read(openTurnsUpTo, host, sessionId, last)
    .then((turns) => (turns.length > 0 ? store.write(abortRuns, host, sessionId, turns) : []));
  tasks.own(told.then((cancelled) => awaitCancelled(ports, cancelled)));
  await Promise.allSettled([told]);
}
