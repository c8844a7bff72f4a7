import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { type Figures, sum } from "./metrics.ts";
import { readPage, SUPERVISOR, taskFor, WORKER } from "./scenario.ts";

interface ChatRequest {
  tools: object[];
  messages: { role: string; content: string | { text: string }[] | null }[];
}

function textsOf(messages: ChatRequest["messages"]): string[] {
  return messages.flatMap(({ content }) =>
    Array.isArray(content) ? content.map((part) => part.text) : [content ?? ""],
  );
}

/** The tokens of `messages`, less those of the words that the application wrote itself. */
function added(messages: ChatRequest["messages"], ...ownWords: string[]): number {
  const tokensIn = (texts: string[]): number => sum(texts.map((text) => countTokens(text)));
  return tokensIn(textsOf(messages)) - tokensIn(ownWords);
}

function toolResults({ messages }: ChatRequest): ChatRequest["messages"] {
  return messages.filter((message) => message.role === "tool");
}

/**
 * Reads the four requests of a turn with one worker and one lookup. Tools are counted as the JSON that was sent:
 * providers reword that in ways of their own, so the counts compare contenders and do not predict a bill.
 */
export function countTokensAdded(bodies: string[]): Figures {
  const [delegating, looking, answering, summing] = bodies.map((body) => JSON.parse(body));
  return {
    supervisorTools: countTokens(JSON.stringify(delegating.tools)),
    supervisorPrompt: added(delegating.messages, SUPERVISOR.instructions, SUPERVISOR.prompt),
    workerTools: countTokens(JSON.stringify(looking.tools)),
    workerPrompt: added(looking.messages, WORKER.instructions, taskFor(0)),
    toolEnvelope: added(toolResults(answering), readPage("p2")),
    answerEnvelope: added(toolResults(summing), WORKER.answer),
  };
}
