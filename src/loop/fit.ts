import type { Message } from "../core/messages.ts";
import { results } from "../core/wording.ts";
import type { Prompt, Run } from "./run.ts";

/** Past this share of the window, results give way until `roomyShare` is left: rarely, since each time empties a cache. */
const crowdedShare = 0.85;
const roomyShare = 0.5;
const bytesPerToken = 3;
/** A shorter result is hardly longer than its pointer. */
const shortestElided = 300;

/** The run's own conversation, as it stands whenever it is read. */
export function conversationOf(run: Run): Prompt {
  const { state } = run;
  return {
    system: state.spec.system,
    messages: state.messages,
    tools: run.tools,
    get measured() {
      return state.measured;
    },
    shrink: () =>
      elide(run, elidable(state.messages).reduce((sum, [, { text }]) => sum + Buffer.byteLength(text), 0) / 2),
  };
}

/** The tokens that the provider has counted, and the bytes that it has not seen yet. No token is under a byte. */
export function sizeOf({ system, messages, tools, measured }: Prompt): { tokens: number; bytes: number } {
  const unseen = measured ? messages.slice(measured.messages) : [system, tools, messages];
  return { tokens: measured?.tokens ?? 0, bytes: Buffer.byteLength(JSON.stringify(unseen)) };
}

export function estimateTokens(prompt: Prompt): number {
  const { tokens, bytes } = sizeOf(prompt);
  return Math.ceil(tokens + bytes / bytesPerToken);
}

export function nearsWindow({ route }: Run, prompt: Prompt): boolean {
  const window = route.info.contextWindow;
  return window !== undefined && estimateTokens(prompt) > window * crowdedShare;
}

export async function fitToWindow(run: Run, prompt: Prompt): Promise<void> {
  const excess = estimateTokens(prompt) - (run.route.info.contextWindow ?? Infinity) * roomyShare;
  const latestReply = run.state.messages.findLastIndex((message) => message.role === "assistant");
  await elide(run, excess * bytesPerToken, latestReply);
  // Results that the model has not read yet go only if nothing else will do.
  if (nearsWindow(run, prompt)) await prompt.shrink?.();
}

function elidable(messages: readonly Message[]): [position: number, message: Message][] {
  return [...messages.entries()].filter(([, { role, text }]) => role === "tool" && text.length >= shortestElided);
}

/** Swaps the oldest tool results before `end` for pointers, until `bytes` are saved. False if there were none. */
async function elide(run: Run, bytes: number, end = Infinity): Promise<boolean> {
  const banking: Promise<[number, string]>[] = [];
  let saved = 0;
  for (const [position, { text }] of elidable(run.state.messages)) {
    if (saved >= bytes || position >= end) break;
    saved += Buffer.byteLength(text);
    banking.push(run.bank(`m${position}`, text).then((artifactId) => [position, results.elided(artifactId)]));
  }
  if (banking.length === 0) return false;
  run.record({ type: "elision", at: run.clock.now(), pointers: await Promise.all(banking) });
  return true;
}
