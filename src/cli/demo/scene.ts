import type { LegateEvent, ToolSet } from "../../index.ts";
import type { ScriptFunction } from "../../testing/index.ts";
import { type Color, stderr } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";
import type { Progress } from "../watch/progress.ts";

/** One turn of the demo. */
export interface Scene {
  title: string;
  task: string;
  /** Plays the model, for the supervisor and for its workers. */
  script: ScriptFunction;
  tools: ToolSet;
  /** Points out what the runtime does, as its events show it happening. */
  narrator(progress: Progress): (event: LegateEvent) => void;
  /** Prints what there is to see once the turn has completed. */
  epilogue?(runId: string): Promise<void>;
  close?(): void;
}

/** How long a scripted reply takes, so that a person can follow. */
export const paceMs = 300;

export function remark(progress: Progress, color: Color, heading: string, text: string): void {
  progress.screen.say(`${stderr.paint(color, heading.padStart(12))}  ${safeLine(text)}`);
}

export function withoutLineNumbers(page: string): string {
  return page.replace(/^\d+\t/gm, "");
}
