import { type Message, userMessage } from "../../core/messages.ts";
import { labelOf } from "../../core/text.ts";
import { notes } from "../../core/wording.ts";
import { readMail } from "../../store/control.ts";
import { storedOutcome } from "../../store/journal.ts";
import { findRun } from "../../store/queries.ts";
import { topics } from "../../store/sql.ts";
import { type Earlier, earlierTurns } from "../../store/turn-order.ts";
import { recoverRuns } from "../recovery/recover.ts";
import type { Activation } from "./activation.ts";
import type { ExecutionPorts } from "./ports.ts";

/** Holds a turn of a session's conversation until those before it have had theirs, and then gives it what they said. */
export async function takeTurn(ports: ExecutionPorts, run: Activation): Promise<void> {
  const { store } = ports.node;
  const { begun, skipped } = await awaitEarlier(ports, run);
  // Its end is announced a moment before its fold is kept, without which the whole conversation is read again.
  if (begun && ports.live.has(begun)) await new Promise(setImmediate);
  const earlier = begun === undefined ? undefined : await ports.folds.load(begun);
  const base = earlier && { runId: begun as string, entries: earlier.length };
  const { outcome, overtaken = [], mailRead = 0 } = earlier?.state ?? {};
  if (earlier) run.state.inherit(earlier.state, {});

  // A message that reached a turn too late for it to read is for the next one.
  const between: Message[] = begun && outcome ? (await store.read(readMail, begun, mailRead)).map(userMessage) : [];
  const open = begun && earlier && !outcome ? [begun] : [];
  for (const runId of overtaken) {
    const [ended, info] = await Promise.all([store.read(storedOutcome, runId), store.read(findRun, runId)]);
    if (ended)
      between.push(userMessage(notes.overtaken(labelOf(info?.label ?? ""), ended.content || ended.stopReason)));
    else if (info) open.push(runId);
  }
  for (const { task, input, sent, mail } of skipped) {
    if (!sent?.wakes) between.push(input ? { role: "user", content: input } : userMessage(task));
    between.push(...mail.map(userMessage));
  }
  run.record({
    type: "base",
    at: run.clock.now(),
    base,
    ...(between.length > 0 && { between }),
    ...(open.length > 0 && { open }),
  });
}

function awaitEarlier(ports: ExecutionPorts, run: Activation): Promise<Earlier> {
  const { node, live } = ports;
  const { after, rootSession } = run.spec;
  return run.until({
    topic: topics.turns(run.host, rootSession),
    async check() {
      // Every turn in a long queue hears of each one's end, and only the next need ask the store.
      if (after && live.get(after)?.phase === "starting") return undefined;
      const earlier = await node.store.read(earlierTurns, after);
      const { blocker } = earlier;
      if (!blocker) return earlier;
      if (live.has(blocker) || node.closing) return undefined;
      // Its process may have died. One that cannot go on here must not hold up its conversation for ever.
      const { skipped = [] } = await recoverRuns(ports, blocker);
      const passing =
        skipped.some(({ runId }) => runId === blocker) && (await node.store.read(earlierTurns, after, blocker));
      return passing && !passing.blocker ? passing : undefined;
    },
  });
}
