// Everything that the runtime says to a model. Users pay for each word on every later call, so each has to earn it.
import { limits } from "./limits.ts";
import type { WasteSignal } from "./run.ts";

const ownTools = "Do the work with your own tools";
const orAnswer = `${ownTools}, or synthesize an answer from what you have.`;

export const prompts = {
  worker: `Do the task you are given. Your last message is all that your caller reads, so put every finding in it, within ${limits.summaryChars} characters.`,
  answerAs: (schema: unknown): string => `End with only JSON that fits this schema: ${JSON.stringify(schema)}`,
  extractor: (schema: unknown): string =>
    `Reply with only JSON that fits this schema, using the evidence alone: ${JSON.stringify(schema)}`,
  repair: (problem: string): string => `That does not fit: ${problem}\nReply with the corrected JSON only.`,
  mcpServer:
    "Hands self-contained work to other models. Start workers with delegate_task, carry on, then call collect_results, again while timedOut is true.",
  answerLimit: `Keep your answer within ${limits.summaryChars} characters.`,
  fork: (task: string): string =>
    `You are now a worker, started from this conversation. Do only this task, yourself, and put every finding in your last message, within ${limits.summaryChars} characters:\n${task}`,
  woken: "Workers that you started have finished. Tell the user what they found, or carry on with it.",
  router: "Answer the request, handing work to the agents that suit it.",
  task: (task: string, scope?: string, context?: string): string =>
    [task, scope && `Scope: ${scope}`, context && `Context: ${context}`].filter(Boolean).join("\n\n"),
};

const wasteWords: Record<WasteSignal, string> = {
  "duplicate-calls": "You keep repeating a call that gives the same result.",
  "empty-results": "Your last calls all came back empty.",
  "error-streak": "Your last calls all failed.",
  "no-new-results": "Your last calls found nothing new.",
};

/** How a run that was told to hurry says that it finished all the same. */
export const allDone = "ALL DONE";

const sayIfDone = `If the whole task is done, end with the line ${allDone}. Otherwise say what is left undone.`;

export const notes = {
  wrapUp: `You are near your limit. Answer now with what you found. ${sayIfDone}`,
  lastCall: `The budget is nearly spent. Answer now with what you have. ${sayIfDone}`,
  emptyReply: "Your reply was empty. Give your answer now.",
  unmadeCall: "You wrote a tool call as text, so nothing ran. Make it as a real tool call, or answer without it.",
  interrupted: "You were interrupted. Write your answer again, in full.",
  notShown: "Your last reply was not shown to anyone. Your next answer replaces it, so write it in full.",
  waste: (signals: readonly WasteSignal[]): string =>
    `${signals.map((signal) => wasteWords[signal]).join(" ")} Unless you expected that, change your approach, or answer.`,
  outcomes: (json: string): string => `Your workers' results, as data:\n${json}`,
  raised: "The budget has been raised. Finish the task.",
  overtaken: (task: string, result: string): string =>
    `The earlier request "${task}" had to wait for a person. It has ended since:\n${result}`,
  openWork: (workers: readonly string[], checklist: readonly string[]): string =>
    [
      workers.length > 0 && `Your workers whose results you have not read:\n${workers.join("\n")}`,
      checklist.length > 0 && `Your checklist:\n${checklist.join("\n")}`,
    ]
      .filter(Boolean)
      .join("\n\n"),
  recovered: "The workers that the provider's failure stopped have gone on. Finish the task.",
};

export const results = {
  nothing: "(no output)",
  stillRunning: "Still running. Call continue_agent with this handle to wait for the result, or stop_agent.",
  stillOpen: "No result yet: this call waits for a person. Do not repeat it.",
  noAnswer: "Nobody can answer. Decide for yourself, and say in your answer what you assumed.",
  asks: (tool: string): string => `It waits for your answer. Give that through ${tool}.`,
  file: "The file:",
  withheld: "(withheld)",
  joined:
    "The same task was already at work, so this shares its run. For independent opinions, use delegate_each if you have it.",
  without: (tools: readonly string[]): string => `It works without ${tools.join(", ")}, which you do not have.`,
  retryItems: "To try the failed again, call delegate_each with just those items.",
  itemsWait: "Do not repeat an item that a budget stopped. It goes on if that budget is raised.",
  notMerged: "None of its changes were merged into your files. Have it mend that, or delegate the task again.",
  readBack: (artifactId: string): string => `retrieve_context({"artifactId":"${artifactId}"})`,
  readRange: (artifactId: string, offset: number, limit: number): string =>
    `retrieve_context({"artifactId":"${artifactId}","offset":${offset},"limit":${limit}})`,
  cut: (shown: string, missing: number, call: string): string => `${shown}\n[${missing} more characters: ${call}]`,
  earlierLeg: (artifactId: string): string => `In the report of the leg before: ${results.readBack(artifactId)}`,
  banked: (shown: string, size: number, artifactId: string): string =>
    `${shown}\n[${shown.length} of ${size} characters. The rest: retrieve_context({"artifactId":"${artifactId}","offset":${shown.length}})]`,
  trimmed: (shown: string, artifactId: string): string =>
    `${shown}\n[The rest: retrieve_context({"artifactId":"${artifactId}","offset":${shown.length}})]`,
  elided: (artifactId: string): string => `[Moved out to save room: ${results.readBack(artifactId)}]`,
};

export const refusals = {
  depthLimit: (maxDepth: number): string => `You are at the delegation depth limit (${maxDepth}). ${ownTools}.`,
  openHandle: (tool: string, handle: string, handleTools: readonly string[]): string =>
    `${tool} already has an open run, ${handle}: continue it via its handle${
      handleTools.length > 0 ? `. Call ${handleTools.join(" or ")}.` : `, which you cannot. ${orAnswer}`
    }`,
  turnCap: (tool: string, max: number): string =>
    `${tool} has had its ${max} run(s) this turn. Do not call ${tool} again; synthesize an answer from the results you have.`,
  runsSpent: (max: number): string => `This job has started all ${max} workers that its budget allows. ${orAnswer}`,
  poolTimeout: `All delegation slots are busy. Do not retry now. ${orAnswer}`,
  queueFull: (max: number): string => `${max} runs are queued already. ${refusals.poolTimeout}`,
  workerFailed: (cause: string): string => `The worker failed: ${cause}\n${orAnswer}`,
  toolFailed: (tool: string, cause: string): string =>
    `${tool} failed: ${cause}\nTry another way, or synthesize an answer from what you have.`,
  interrupted: (tool: string): string =>
    `${tool} was interrupted and may have taken effect. Check before you repeat it, or synthesize an answer from what you have.`,
  notBegun: (tool: string): string => `${tool} was cancelled before it began, and had no effect.`,
  timedOut: (tool: string, ms: number): string =>
    `${tool} gave no result within ${ms} ms and may have taken effect. Check before you repeat it.`,
  noLongerValid: "a later release no longer allows it",
  changedSinceApproval: "its input is no longer what was approved",
  blocked: (tool: string, reason: string): string =>
    `This call of ${tool} was denied: ${reason}\nDo not repeat it; go on without it.`,
  resultWithheld: (tool: string): string => `${tool} ran, but its result is withheld. Go on without it.`,
  cutOff: "Your reply was cut off before this call was whole. Send it again, shorter.",
  tooManyCalls: (max: number): string =>
    `A reply may make at most ${max} calls. Send this one, and those after it, later.`,
  badInput: (tool: string, problem: string): string => `Invalid input for ${tool}: ${problem}`,
  resultTooLarge: (max: number): string => `its result has more than ${max} characters. Ask it for less.`,
  unknownTool: (tool: string, offered: readonly string[]): string =>
    `There is no tool ${tool}. ${offered.length > 0 ? `Yours are: ${offered.join(", ")}.` : "Answer without tools."}`,
  notAllowed: (tool: string): string => `You may not use ${tool}. Use the tools that you were given, or answer.`,
  denied: (tool: string, reason: string | undefined, advice?: string): string =>
    `This call of ${tool} was not approved${reason ? ` (${reason})` : ""}. Do not repeat it${advice ? `. ${advice}` : "; go on without it."}`,
  nobodyToAsk: "it needs approval, and the host has no `approvals` option to ask through",
  claimed: (resource: string, holder?: { runId: string; task: string }): string =>
    `${resource} is held by ${holder ? `run ${holder.runId} (${holder.task})` : "another run"} until that ends. Leave it alone, and say so in your answer.`,
  notFound: (what: string, id: string): string =>
    `There is no ${what} ${id} here. Use an id exactly as you were given it.`,
  notAFile: (id: string): string =>
    `There is no file ${id} here. files takes the ids of attachments; a path goes in the task.`,
  waitsOnYou: (handle: string): string => `Run ${handle} is waiting for you, so you cannot wait for it. ${orAnswer}`,
  notAChoice: (what: string, given: string, choices: readonly string[]): string =>
    `You cannot pick the ${what} "${given}". Leave it out${choices.length > 0 ? `, or pick one of: ${choices.join(", ")}` : ""}.`,
  tooManyItems: (items: number, left: number): string =>
    `That would start ${items} workers, and only ${left} more are allowed, so none was started. Put several items into one, or do the work yourself.`,
  oneAtATime: (agent: string): string => `${agent} takes one task at a time. Call it for each item in turn.`,
  noFork: "fork goes with neither agent nor a call from outside a conversation. Leave it out.",
  callItDirectly: (agent: string): string => `call ${agent} itself for this`,
  blankTask: "The task is blank. Say what the worker is to do.",
  blankTitle: "A title is blank. Send the list again without it.",
  closedNeedsNote: "A closed item needs a note that says why. Send it again with one.",
  checklistFull: (max: number): string => `A checklist holds at most ${max} items. Use fewer, larger ones.`,
};

export const fieldHints = {
  scope: "What it may touch",
  context: "Facts that it needs",
  tools: "Names of your tools. Default: all",
  fork: "true: it starts with this whole conversation, cheaply, so repeat nothing that you have read",
  files: "Ids of images or PDFs in this conversation, not paths",
  eachTask: "Said once; each worker gets this, then its item",
};

export const descriptions = {
  delegate_task: "Start a background worker and get its id at once. It sees only what you write here.",
  delegate_each:
    "Do one task for each item, each in its own worker, and wait for the answers. Use it when each item of a list needs its own reading or judgment, and for independent opinions (repeat the item, with no fork).",
  collect_results:
    "Wait for background workers and take their results, each once. It takes all that are ready; mode all waits for every one, and waitMs 0 for none.",
  message_worker:
    "Send guidance to a worker. A finished one goes on with its conversation, and has a new result to collect.",
  ask_caller: "Ask your caller something that you cannot find out, and wait for the answer.",
  ask_user: "Ask the user something that you cannot find out, and wait for the answer.",
  cancel_worker: "Cancel a worker. What it had can still be collected.",
  continue_agent: "Run a paused agent's next leg. guidance answers its question, or follows up with a finished one.",
  stop_agent: "End a paused agent with what it has.",
  tasks_create: "Add items to your checklist.",
  tasks_update: "Set a checklist item's status. closed needs a note.",
  tasks_list: "Show your checklist and worker counts.",
  retrieve_context: "Read or search stored text.",
};
