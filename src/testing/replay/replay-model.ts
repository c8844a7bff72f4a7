import { invalid } from "../../core/checks.ts";
import type { ApprovalDecision, ApprovalRequest, Question } from "../../core/events.ts";
import { askedIn, type ExportedCall, type ExportedRun, type ExportedTree } from "../../core/recording.ts";
import { oneLine } from "../../core/text.ts";
import type { Reply, ScriptedRequest } from "../script.ts";
import { type ScriptedModel, scriptedModel } from "../scripted-model.ts";
import { Likeness } from "./likeness.ts";
import { type Cursor, type Match, match } from "./match.ts";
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
  if (tree?.format !== 1 || !Array.isArray(tree.runs))
    throw invalid("replayModel takes what exportTree gives, or the parsed JSON that `legate export` prints.");
  const likeness = new Likeness(tree, ignore);
  const order = new Order(tree);
  const cursors: Cursor[] = tree.runs.map((run) => ({ run, played: 0 }));
  const unfinished = (): Cursor[] => cursors.filter(({ run, played }) => played < run.calls.length);
  let failure: Error | undefined;

  async function play(request: ScriptedRequest): Promise<Reply> {
    if (failure) throw failure;
    const best = bestOf(unfinished().map((cursor) => match(cursor, request, tree.tools, likeness)));
    if (!best || best.differences.length > 0) {
      failure = new Error(explain(best, request));
      order.abandon();
      throw failure;
    }
    likeness.learn(best.ids);
    const call = best.cursor.run.calls[best.cursor.played++] as ExportedCall;
    await order.turnOf(call);
    return replyOf(call, likeness);
  }

  const replies = [...tree.replies];
  function replyTo(request: ApprovalRequest | Question): ApprovalDecision {
    const index = replies.findIndex(({ asked }) => likeness.isAlike(asked, askedIn(request)));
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

/** A request that has no difference comes first, then the likest run, and then the oldest. */
function bestOf(matches: Match[]): Match | undefined {
  const fits = ({ differences }: Match): number => Number(differences.length === 0);
  return matches.sort(
    (a, b) => fits(b) - fits(a) || b.score - a.score || a.differences.length - b.differences.length,
  )[0];
}

function nameOf({ agentId, task }: ExportedRun): string {
  return `${agentId} ("${oneLine(task, 60)}")`;
}

function explain(best: Match | undefined, { lastText }: ScriptedRequest): string {
  if (!best) return `The record has no more replies. This request's last message was "${oneLine(lastText, 200)}".`;
  const { run, played } = best.cursor;
  const heading = `Call ${played + 1} of ${nameOf(run)} is not as it was recorded (- recorded, + now).`;
  return [heading, ...best.differences.slice(0, 3)].join("\n");
}

function replyOf({ reply, unanswered, usage }: ExportedCall, likeness: Likeness): Reply {
  if (unanswered) return unanswered.error ? { error: { status: 400, message: unanswered.error } } : { fault: "stall" };
  const { text, toolCalls, finishReason } = reply;
  return {
    text: likeness.renew(text),
    toolCalls: toolCalls.map((call) => ({ ...call, arguments: likeness.renew(call.arguments) })),
    finishReason:
      finishReason === "content-filter" ? finishReason : /length|budget/.test(finishReason) ? "length" : "stop",
    usage,
  };
}
