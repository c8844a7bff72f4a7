// The words of the job, shared by every contender and by the server, which recognises them in raw request bytes.
// None may hold a character that JSON escapes.

function prose(sentence: string, length: number): string {
  return `${sentence.repeat(length).slice(0, length - 1)}.`;
}

export const MODEL_ID = "scripted";
/** Still scripted. The provider package logs a warning on each call for a name that it does not know. */
export const ANTHROPIC_MODEL_ID = "claude-sonnet-4-5";
export const API_KEY = "unused";

export const SUPERVISOR = {
  instructions: "You lead a survey. Hand each topic to the researcher, then sum up.",
  prompt: "Survey the harbour archive.",
  answer: "The survey is finished, and every topic has a report.",
};

export const WORKER = {
  name: "researcher",
  description: "Researches one topic in the archive.",
  instructions: "You research one topic. Look up the pages that you need, then report.",
  answer: prose("Trade through the port grew in each of the years that the ledgers cover. ", 1024),
};

export const LOOKUP = { name: "lookup", description: "Reads one page of the archive." };

export const PAGE_BODY = prose("Eleven ships came in on the morning tide with timber, salt and wool. ", 2048);

/** Each page differs, as real results do. */
export function readPage(page: string): string {
  return `Page ${page}. ${PAGE_BODY}`;
}

export function taskFor(topic: number): string {
  return `Research topic ${topic}.`;
}
