// Keeps a conversation within its window: by pointers where they are enough, and otherwise by a summary.
import { dropUnreadFiles, elideOldest, savableBytes, trimUnread } from "./pointers.ts";
import type { Prompt } from "./prompt.ts";
import type { Run } from "./run.ts";
import { bytesPerToken, estimateTokens, usualBytesPerToken } from "./size.ts";
import { planSummary, summarise } from "./summary.ts";

/** Past this share of the window, results give way until `roomyShare` is left: rarely, since each time empties a cache. */
const crowdedShare = 0.85;
const roomyShare = 0.5;
/** Unread results are cut, and older words are summarised, only if pointers leave more than this. */
const trimmedShare = 0.7;
/** After an overflow, pointers are tried first if they could free this much of the conversation. */
const worthEliding = 0.3;

/**
 * The run's own conversation, as it stands whenever it is read. A class, since V8 puts a literal's getter, and all that
 * it holds, in its old generation.
 */
export class Conversation implements Prompt {
  readonly kind = "conversation";
  readonly system: Prompt["system"];
  readonly messages: Prompt["messages"];
  readonly tools: Prompt["tools"];
  /** After that, the next is not paid for until the provider refuses the conversation. */
  summaryFailed = false;
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
    this.system = run.system;
    this.messages = run.state.messages;
    this.tools = run.tools;
  }

  get measured(): Prompt["measured"] {
    return this.#run.state.measured;
  }

  async shrink(): Promise<boolean> {
    const run = this.#run;
    const { model, info } = run.route;
    const savable = savableBytes(run);
    // What has overflowed is the best guess at a window that is not known, or was misjudged.
    const estimate = estimateTokens({ system: this.system, tools: this.tools, messages: this.messages }, model);
    const plan = planSummary(run, this, Math.min(estimate, info.contextWindow ?? Infinity));
    if (plan && savable / bytesPerToken < plan.room * worthEliding && (await summarise(run, plan, "needed")))
      return true;

    const half = savable / 2;
    const left = half - (await elideOldest(run, half));
    // Results that the model has not read yet are cut only if the older ones are a small part of the trouble.
    return left < half / 2 || (await trimUnread(run, left, 0)) || left < half || dropUnreadFiles(run);
  }
}

export function nearsWindow({ route }: Run, prompt: Prompt): boolean {
  const window = route.info.contextWindow;
  return window !== undefined && estimateTokens(prompt, route.model) > window * crowdedShare;
}

export async function fitToWindow(run: Run, conversation: Conversation): Promise<void> {
  const window = run.route.info.contextWindow ?? Infinity;
  // Taken first, since the provider's own count does not outlast an elision.
  const estimate = estimateTokens(conversation, run.route.model);
  const over = (share: number): number => estimate - window * share;
  let saved = (await elideOldest(run, over(roomyShare) * usualBytesPerToken)) / usualBytesPerToken;
  const plan = saved < over(trimmedShare) && !conversation.summaryFailed && planSummary(run, conversation, window);
  if (plan) saved += plan.saving;
  if (saved < over(crowdedShare)) await trimUnread(run, (over(trimmedShare) - saved) * bytesPerToken, 0);
  if (plan) conversation.summaryFailed = !(await summarise(run, plan, "early"));
}
