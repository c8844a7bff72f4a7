import { parseJson } from "../../core/json.ts";
import type { LegateEvent, Operator, RunInfo } from "../../index.ts";
import type { StoreFlags } from "../flags.ts";
import { commandLine } from "../hosts/store.ts";
import { errorText } from "../terminal/errors.ts";
import { elapsed } from "../terminal/figures.ts";
import { type Color, stderr } from "../terminal/output.ts";
import { Screen } from "../terminal/screen.ts";
import { safeLine, shellWord } from "../terminal/text.ts";
import { type Branch, branchesOf, drawWithin, fullNameOf, type StatusLabel, statusLabelOf } from "../terminal/tree.ts";
import { printWarningsWith } from "../terminal/warnings.ts";
import { endingOf } from "./log.ts";

const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const frameMs = 100;
const activityChars = 18;

interface RunActivity {
  name: string;
  label: string;
  activity: string;
  /** Tool names, by call id. */
  calls: Map<string, string>;
}

/** Tells on stderr what a turn's tree is doing: as a live tree on a terminal, and otherwise line by line. */
export class Progress {
  readonly screen = new Screen();
  /** The turn, once it is known. */
  runId: string | undefined;
  #announce: (runId: string) => void = () => {};
  /** Gives the turn's id once it has been admitted. */
  readonly started = new Promise<string>((resolve) => {
    this.#announce = resolve;
  });
  /** Where approvals are queued, if they are. */
  queue: StoreFlags | undefined;
  /** Takes the place of the usual remarks on joins and refusals. */
  narrator: ((event: LegateEvent) => void) | undefined;
  readonly #runs = new Map<string, RunActivity>();
  #branches: Branch[] = [];

  constructor() {
    printWarningsWith((line) => this.screen.say(line));
  }

  /** Draws the tree until the function that it returns is called. The store has the runs of other nodes too. */
  follow(operator: Operator): () => void {
    if (!stderr.isLive) return () => {};
    let reading = false;
    const timer = setInterval(async () => {
      this.screen.redraw();
      const { runId } = this;
      if (reading || !runId) return;
      reading = true;
      // The run itself reports a store that fails.
      const runs = await operator.listRuns({ treeId: runId }).catch(() => undefined);
      if (runs) this.#branches = branchesOf(runs, runId);
      reading = false;
    }, frameMs);
    const view = { out: stderr, statusLabel: (run: RunInfo) => this.#statusLabel(run), statusWidth: activityChars };
    this.screen.show((height) => ["", ...drawWithin(this.#branches, height - 1, view)]);
    return () => {
      clearInterval(timer);
      this.screen.show();
    };
  }

  readonly onEvent = (event: LegateEvent): void => {
    if (event.type === "run-queued") {
      if (event.kind === "turn" && !event.parentRunId) this.runId ??= event.runId;
      if (this.runId) this.#announce(this.runId);
      const label = safeLine(event.label, 100);
      this.#runs.set(event.runId, { name: fullNameOf(event), label, activity: "starting", calls: new Map() });
    }
    const run = this.#runs.get(event.runId);
    if (run) track(run, event);
    (this.narrator ?? this.remark)(event);
    if (run && !stderr.isLive) this.#log(run, event);
  };

  nameOf(runId: string): string {
    return this.#runs.get(runId)?.name ?? safeLine(runId);
  }

  readonly describeAsker = ({ runId }: { runId: string }): string => {
    const run = this.#runs.get(runId);
    return run ? `${stderr.paint("bold", run.name)} (${run.label})` : "A worker";
  };

  /** What is worth keeping on the screen. */
  readonly remark = (event: LegateEvent): void => {
    const say = (color: Color, text: string): void =>
      this.screen.say(`${stderr.paint(color, `[${this.nameOf(event.runId)}]`)} ${text}`);
    if (event.type === "run-joined") say("dim", `joined ${this.nameOf(event.joinedRunId)}, which has the same task`);
    else if (event.type === "retry")
      say("yellow", `retrying in ${elapsed(event.delayMs)}: ${safeLine(errorText(event.error))}`);
    else if (event.type === "run-end" && event.outcome.error && event.runId !== this.runId) {
      say("red", safeLine(errorText(event.outcome.error), 600));
    } else if (event.type === "approval-request" && this.queue) {
      const { toolName, id } = event.request;
      const command = commandLine("approvals", this.queue);
      say("yellow", `${safeLine(toolName)} waits for approval ${shellWord(id)}. Decide with: ${command}`);
    } else if (event.type === "tool-result" && event.code && (event.code === "denied" || !stderr.isLive)) {
      const { error = event.resultText } = fieldsOf(event.resultText);
      say("yellow", `${safeLine(event.toolName)} refused (${safeLine(event.code)}): ${safeLine(String(error))}`);
    } else if (event.type === "question" && this.queue) {
      say("yellow", `asks: ${safeLine(event.question.question)} Answer with: ${commandLine("questions", this.queue)}`);
    }
  };

  #log({ name, label }: RunActivity, event: LegateEvent): void {
    const say = (text: string): void => this.screen.say(`[${name}] ${text}`);
    if (event.type === "run-start") say(`started: ${label}`);
    else if (event.type === "tool-call") say(`${safeLine(event.toolName)} ${safeLine(event.arguments, 100)}`);
    else if (event.type === "run-end") say(endingOf(event.outcome));
  }

  #statusLabel(run: RunInfo): StatusLabel {
    const statusLabel = statusLabelOf(run);
    if (statusLabel.word !== "running") return statusLabel;
    const { calls, activity = "running" } = this.#runs.get(run.runId) ?? {};
    const [tool] = calls?.values() ?? [];
    const calling =
      tool && activity !== "needs you" && `${tool}${calls?.size === 1 ? "" : ` +${(calls?.size ?? 0) - 1}`}`;
    return {
      mark: spinner.charAt(Math.floor(Date.now() / frameMs) % spinner.length),
      word: safeLine(calling || activity, activityChars),
      color: "cyan",
    };
  }
}

function track(run: RunActivity, event: LegateEvent): void {
  if (event.type === "model-call" || event.type === "reasoning-delta") run.activity = "thinking";
  else if (event.type === "text-delta") run.activity = "writing";
  else if (event.type === "retry") run.activity = "retrying";
  else if (event.type === "approval-request" || event.type === "question") run.activity = "needs you";
  else if (event.type === "model-reply") run.activity = "waiting";
  else if (event.type === "tool-call") run.calls.set(event.callId, event.toolName);
  else if (event.type === "tool-result") run.calls.delete(event.callId);
}

/** A tool's result, if it is a JSON object. */
export function fieldsOf(text: string): Record<string, unknown> {
  return Object(parseJson(text));
}
