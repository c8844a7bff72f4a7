import { findOpen } from "../find.ts";
import type { ListingFlags } from "../flags.ts";
import { commandLine, withOperator } from "../hosts/store.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";
import { answerTo, describeQuestion } from "../watch/ask.ts";
import { headingOf } from "./approvals.ts";

export function questions(flags: ListingFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const open = await operator.listQuestions();
    if (flags.json) return stdout.json(open);
    if (open.length === 0) return stderr.print("No question is waiting for an answer.");
    for (const question of open)
      stdout.print([await headingOf(operator, question, "a question"), ...describeQuestion(question), ""]);
    stderr.print(`Answer with: ${commandLine("questions answer <id> <your answer>", flags)}`);
  });
}

export function answer(typed: string, words: string[], flags: ListingFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const question = findOpen(await operator.listQuestions(), typed, "question", flags);
    const text = answerTo(question, words.join(" "));
    await operator.answer(question.id, text);
    if (flags.json) stdout.json({ id: question.id, answer: text });
    else stdout.print([...describeQuestion(question), `Answered: ${safeLine(text)}`]);
  });
}
