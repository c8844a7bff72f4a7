// The measured process. It takes one measurement, in a folder of its own.
import { serve } from "../child.ts";
import { sum } from "../metrics.ts";
import { listingMs, repositoryMs } from "./commands.ts";
import { features } from "./features/index.ts";
import { fill, probe } from "./full-store.ts";
import { disposeHosts, type Feature, inTurn } from "./kit.ts";
import { conversationMb, eachHeapMb, turnCosts } from "./long-jobs.ts";
import { reportCosts, sideBySideMs, wakeUpMs } from "./single.ts";
import { worktreeMs } from "./worktree.ts";

/** The cost of a unit at the usual size and at ten times that, after one large run to warm up on. */
async function grow(id: string): Promise<number[]> {
  const { usual, measure } = features[id] as Feature;
  const once = (size: number): Promise<number> => measure(size).finally(disposeHosts);
  await once(10 * usual);
  return [sum(await inTurn(5, () => once(usual))) / 5, await once(10 * usual)];
}

const methods = {
  grow,
  fill,
  probe,
  reportCosts,
  sideBySideMs,
  wakeUpMs,
  listingMs,
  repositoryMs,
  conversationMb,
  turnCosts,
  eachHeapMb,
  worktreeMs,
};

export type ScaleMethods = typeof methods;
serve(methods);
