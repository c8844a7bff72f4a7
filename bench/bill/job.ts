// What a job is, and its words. The contenders, the scripted model and the floor all take them from here.
import type { ApiName } from "./apis/index.ts";

/** Sizes are in tokens, of four bytes each. */
export interface Job {
  workers: number;
  /** The workers' system prompt. */
  instructions: number;
  /** What each worker is told before its item. */
  task: number;
  answer: number;
  /** How many model calls a worker makes. All but the last look something up. */
  steps: number;
  /** How many pages of a document the supervisor reads, and every worker needs. */
  pages: number;
  /** With leads, the supervisor calls these, and each hands out its share of the items. */
  leads: number;
  /** How the model hands the items out in Legate. The AI SDK has only the agent's tool. */
  through: "agent" | "delegate_task" | "delegate_each";
  api: ApiName;
  /** The most workers that Legate executes at once. The AI SDK has no bound. */
  pool: number;
  /** How many processes execute Legate's workers, on PostgreSQL. With 0, one process does it all on SQLite. */
  nodes: number;
}

const pageTokens = 2500;

function prose(opening: string, tokens: number): string {
  const filler = "Eleven ships came in on the morning tide with timber, salt and wool. ";
  return `${opening} ${filler.repeat(tokens / 10)}`.slice(0, tokens * 4 - 1).concat(".");
}

export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export const agents = {
  supervisor: { instructions: "You lead a survey. Hand the records out, and then sum up." },
  lead: {
    description: "Surveys one shelf.",
    instructions: "Hand out the records of your shelf, and pass the findings on.",
  },
  worker: { description: "Assesses one record." },
};

export const words = {
  prompt: "Survey the harbour archive.",
  summary: "The survey is finished, and every record has a finding.",
  instructions: (job: Job): string => prose("You assess records.", job.instructions),
  task: (job: Job): string => prose("Assess this record.", job.task),
  item: (item: number): string => `record-${item}`,
  shelf: (lead: number): string => `Survey shelf-${lead}.`,
  answer: (job: Job, item: number): string => prose(`Finding ${item}:`, job.answer),
  page: (page: number): string => prose(`Page ${page}.`, pageTokens),
  entry: (key: string): string => prose(`Entry ${key}.`, 200),
};

export const tools = {
  read_page: {
    description: "Reads one page of the archive's guide.",
    field: "page",
    run: (page: string) => words.page(Number(page)),
  },
  lookup: { description: "Looks up one entry.", field: "key", run: words.entry },
};

export type ToolName = keyof typeof tools;

/** The application's own tools that the job needs. */
export function toolsOf({ pages, steps }: Job): ToolName[] {
  return [...(pages > 0 ? (["read_page"] as const) : []), ...(steps > 1 ? (["lookup"] as const) : [])];
}

/** The items of one lead, or all of them. */
export function itemsOf(job: Job, lead?: number): number[] {
  return range(job.workers).filter((item) => lead === undefined || item % job.leads === lead);
}

/** Runs the job once against the server at `baseURL`. Only `run` is timed. */
export type Contender = (job: Job, baseURL: string) => Promise<{ run(): Promise<string>; close?(): Promise<void> }>;
