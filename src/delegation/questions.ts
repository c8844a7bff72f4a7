import { descriptions, results } from "../core/wording.ts";
import type { BuiltInTool } from "../runs/bindings/toolbox.ts";
import { askPerson } from "../runs/tools/approvals.ts";
import { readMail } from "../store/control.ts";
import { fields, someText, text } from "./fields.ts";
import type { DelegationPorts } from "./ports.ts";

/** Pauses its run. The call stays open, and is made again in the next leg, whose guidance is then its result. */
export const askCaller: BuiltInTool = {
  description: descriptions.ask_caller,
  inputSchema: fields({ question: someText }, "question"),
  companion: "on-request",
  ordered: true,
  bookkeeping: true,
  async run(_input, caller) {
    const { node, run } = caller;
    if (!run?.spec.callerAnswers) return results.noAnswer;
    const { leg, mailRead } = run.state;
    if (leg.follows !== "question" || leg.steps > 0 || leg.told.has("steering")) {
      run.halt("question");
      throw run.signal.reason;
    }
    const answers = await node.store.read(readMail, run.id, mailRead);
    caller.mail = answers.length;
    return answers.join("\n\n") || results.noAnswer;
  },
};

export function askUser(ports: DelegationPorts): BuiltInTool {
  return {
    description: descriptions.ask_user,
    inputSchema: fields({ question: someText, choices: { type: "array", items: text } }, "question"),
    bookkeeping: true,
    run: async ({ question, choices }, caller) =>
      (await askPerson(ports, caller, { question, ...(choices?.length && { choices }) })) ?? results.noAnswer,
  };
}
