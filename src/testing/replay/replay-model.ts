import { invalid } from "../../core/checks.ts";
import type { ApprovalDecision, ApprovalRequest, Question } from "../../core/events.ts";
import { groupBy } from "../../core/group-by.ts";
import { askedIn, type ExportedCall, type ExportedRun, type ExportedTree } from "../../core/recording.ts";
import { oneLine } from "../../core/text.ts";
import type { Reply, ScriptedRequest } from "../script.ts";
import { type ScriptedModel, scriptedModel } from "../scripted-model.ts";
import { TextComparer } from "./comparer.ts";
import { type Cursor, Matcher, topScore } from "./match.ts";
import { Order } from "./order.ts";

/** What `replayModel` takes besides a tree. */
export interface ReplayOptions {
  /** Text that may differ from the record, such as today's date in a prompt. */
  ignore?: readonly RegExp[];
}

/** A scripted model, with stand-ins for the people of the record. */
export type ReplayModel = ScriptedModel & {
  /** For the host's `approvals` option. It decides each request as it was decided. */
  approve(request: ApprovalRequest): ApprovalDecision;
  /** For `registerQuestionTools({ answer })`. It gives each question its recorded answer. */
  answer(question: Question): string;
};

/**
 * A model that gives each run of an exported tree its recorded replies, once. The first request that differs from the
 * record fails with the difference, and so does every one after it.
 *
 * @example
 * const model = replayModel(tree);
 * await new Legate({ model, store: ":memory:" }).generate(tree.input);
 * model.assertDone();
 */
export function replayModel(tree: ExportedTree, { ignore = [] }: ReplayOptions = {}): ReplayModel {
  const isRun = (run: ExportedRun): boolean => typeof run?.task === "string" && Array.isArray(run.calls);
  if (tree?.format !== 1 || ![tree.runs, tree.tools, tree.replies].every(Array.isArray) || !tree.runs.every(isRun))
    throw invalid("replayModel takes what exportTree gives, or the parsed JSON that `legate export` prints.");
  const comparer = new TextComparer(tree, ignore);
  const order = new Order(tree);
  const cursors: Cursor[] = tree.runs.map((run) => ({ run, played: 0 }));
  const byTask = groupBy(cursors, ({ run }) => comparer.keyOf(run.task));
  const unfinished = (among = cursors): Cursor[] => among.filter(({ run, played }) => played < run.calls.length);
  let failure: Error | undefined;

  /** The likest run, and then the oldest, whose next call the request is. */
  function cursorFor(matcher: Matcher): Cursor | undefined {
    const fits = (cursor: Cursor): boolean => {
      const ids: [string, string][] = [];
      const { done = false } = matcher.differences(cursor, ids).next();
      if (done) comparer.learn(ids);
      return done;
    };
    // Most requests hold their run's task, which spares comparing them with every run of a wide tree.
    const likely = unfinished(matcher.userTexts.flatMap((text) => byTask.get(comparer.keyOf(text)) ?? []));
    return (
      likely.find((cursor) => matcher.score(cursor) === topScore && fits(cursor)) ??
      ranked(unfinished(), (cursor) => matcher.score(cursor)).find(fits)
    );
  }

  async function play(request: ScriptedRequest): Promise<Reply> {
    if (failure) throw failure;
    const matcher = new Matcher(request, tree.tools, comparer);
    const cursor = cursorFor(matcher);
    if (!cursor) {
      failure = new Error(explain(unfinished(), matcher, request));
      order.abandon();
      throw failure;
    }
    const call = cursor.run.calls[cursor.played++] as ExportedCall;
    await order.turnOf(call);
    return replyOf(call, comparer);
  }

  const replies = [...tree.replies];
  function replyTo(request: ApprovalRequest | Question): ApprovalDecision {
    const index = replies.findIndex(({ asked }) => comparer.isAlike(asked, askedIn(request)));
    const [reply] = index < 0 ? [] : replies.splice(index, 1);
    if (reply) return { approved: reply.approved, reason: reply.reason };
    failure ??= new Error(`Nobody in the record replied to this: ${oneLine(askedIn(request), 200)}`);
    throw failure;
  }

  const model = scriptedModel(play, { modelId: "replay" });
  return {
    ...model,
    approve: replyTo,
    answer: (question) => replyTo(question).reason ?? "",
    assertDone() {
      if (failure) throw failure;
      model.assertDone();
      const left = unfinished().map(
        ({ run, played }) => `${nameOf(run)} made ${played} of its ${run.calls.length} calls.`,
      );
      if (left.length > 0) throw new Error(`The replay ended before the record did:\n- ${left.join("\n- ")}`);
    },
  };
}

/** Highest first. Equals keep their order. */
function ranked(cursors: Cursor[], rankOf: (cursor: Cursor) => number): Cursor[] {
  const ranks = cursors.map((cursor) => ({ cursor, rank: rankOf(cursor) }));
  return ranks.sort((a, b) => b.rank - a.rank).map(({ cursor }) => cursor);
}

function nameOf({ agentId, task }: ExportedRun): string {
  return `${agentId} ("${oneLine(task, 60)}")`;
}

function explain(cursors: Cursor[], matcher: Matcher, { lastText }: ScriptedRequest): string {
  const fewestDifferences = ranked(cursors, (cursor) => -[...matcher.differences(cursor)].length);
  const [best] = ranked(fewestDifferences, (cursor) => matcher.score(cursor));
  if (!best) return `The record has no more replies. This request's last message was "${oneLine(lastText, 200)}".`;
  const heading = `Call ${best.played + 1} of ${nameOf(best.run)} is not as it was recorded (- recorded, + now).`;
  return [heading, ...[...matcher.differences(best)].slice(0, 3)].join("\n");
}

function replyOf({ reply, unanswered, usage }: ExportedCall, comparer: TextComparer): Reply {
  if (unanswered) return unanswered.error ? { error: { status: 400, message: unanswered.error } } : { fault: "stall" };
  const { text, toolCalls, finishReason } = reply;
  return {
    text: comparer.renew(text),
    toolCalls: toolCalls.map((call) => ({ ...call, arguments: comparer.renew(call.arguments) })),
    finishReason:
      finishReason === "content-filter" ? finishReason : /length|budget/.test(finishReason) ? "length" : "stop",
    usage,
  };
}
