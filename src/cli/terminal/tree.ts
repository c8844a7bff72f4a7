// How runs look, in the live view, the closing summary and the listings alike.

import { defaultSession, type RunInfo, type StatusWord, statusWord } from "../../index.ts";
import { cost, counted, elapsed, number, spend, totalOf } from "./figures.ts";
import type { Color, Output } from "./output.ts";
import { cutTo, table } from "./table.ts";
import { safeLine } from "./text.ts";

export interface StatusLabel {
  mark: string;
  word: string;
  color: Color;
}

const looks: Record<StatusWord, Omit<StatusLabel, "word">> = {
  queued: { mark: "·", color: "dim" },
  running: { mark: "•", color: "cyan" },
  paused: { mark: "‖", color: "yellow" },
  interrupted: { mark: "‖", color: "yellow" },
  completed: { mark: "✓", color: "green" },
  partial: { mark: "!", color: "yellow" },
  cancelled: { mark: "✗", color: "dim" },
  failed: { mark: "✗", color: "red" },
  "no result": { mark: "✗", color: "red" },
};

export function statusLabelOf(run: RunInfo): StatusLabel {
  const word = statusWord(run);
  const { stopReason = "completed" } = run;
  const needsReason = stopReason !== "completed" && ["paused", "partial", "failed", "no result"].includes(word);
  return { ...looks[word], word: needsReason ? `${word}: ${safeLine(stopReason)}` : word };
}

export function nameOf({ agentId, workerId }: Pick<RunInfo, "agentId" | "workerId">): string {
  return safeLine(workerId && agentId === "worker" ? workerId : `${workerId ?? ""} ${agentId}`, 40);
}

/** A name to tell a run by where its label is not shown. The workers of a list have no number, and all one agent. */
export function fullNameOf(run: Pick<RunInfo, "agentId" | "workerId" | "kind" | "label">): string {
  return run.kind === "worker" && !run.workerId ? `${nameOf(run)}: ${safeLine(run.label, 30)}` : nameOf(run);
}

/** Blank for a session that tells a reader nothing: the default one, or one that `run` made up. */
export function sessionOf({ host, sessionId }: RunInfo): string {
  return sessionId === defaultSession || host.startsWith("cli-") ? "" : safeLine(sessionId, 60);
}

export function timeOf({ startedAt, endedAt, phase, orphaned }: RunInfo): string {
  const end = endedAt ?? (phase === "running" && !orphaned ? Date.now() : undefined);
  return startedAt === undefined || end === undefined ? "" : elapsed(end - startedAt);
}

export interface Branch {
  run: RunInfo;
  /** The lines that lead to it from the root. */
  prefix: string;
}

/** A run and its descendants among `runs`, each after its parent and oldest first. */
export function branchesOf(runs: readonly RunInfo[], rootId: string): Branch[] {
  const children = new Map<string | undefined, RunInfo[]>();
  for (const run of runs.toSorted((a, b) => (a.runId < b.runId ? -1 : 1))) {
    const siblings = children.get(run.parentRunId) ?? [];
    siblings.push(run);
    children.set(run.parentRunId, siblings);
  }
  const branches: Branch[] = [];
  function visit(run: RunInfo, prefix: string, indent: string): void {
    branches.push({ run, prefix });
    const below = children.get(run.runId) ?? [];
    for (const child of below) {
      const isLast = child === below.at(-1);
      visit(child, indent + (isLast ? "└ " : "├ "), indent + (isLast ? "  " : "│ "));
    }
  }
  const root = runs.find((run) => run.runId === rootId);
  if (root) visit(root, "", "");
  return branches;
}

export interface TreeView {
  out: Output;
  ids?: boolean;
  /** Says more of a run than its record does. */
  statusLabel?(run: RunInfo): StatusLabel;
  /** Keeps the columns still while the words in them change. */
  statusWidth?: number;
}

export function drawTree(branches: readonly Branch[], view: TreeView): string[] {
  const { out, ids, statusLabel = statusLabelOf, statusWidth } = view;
  const rows = branches.map(({ run, prefix }) => {
    const { mark, word, color } = statusLabel(run);
    const { total } = run.ownUsage;
    return [
      `${out.paint("dim", prefix)}${out.paint(color, mark)} ${out.paint("bold", nameOf(run))}`,
      ids ? out.paint("dim", safeLine(run.runId)) : "",
      safeLine(run.label, 60),
      out.paint(color, word),
      out.paint("dim", timeOf(run)),
      out.paint("dim", total > 0 ? `${number(total)} tok` : ""),
      out.paint("dim", cost(run.ownUsage)),
    ];
  });
  const figure = { right: true };
  const columns = [{ least: 14 }, {}, { least: 10 }, { least: 11, usual: statusWidth }, figure, figure, figure];
  return table(rows, columns, out.width);
}

export function drawTotal(branches: readonly Branch[], out: Output): string {
  const workers = branches.filter(({ run }) => run.kind === "worker").length;
  const usage = totalOf(branches.map(({ run }) => run.ownUsage));
  return out.paint("dim", `Total: ${counted(workers, "worker")} · ${spend(usage)}`);
}

/** The tree in at most `height` lines. What is running keeps its place longest, and then what went wrong. */
export function drawWithin(branches: readonly Branch[], height: number, view: TreeView): string[] {
  const { out } = view;
  const total = cutTo(drawTotal(branches, out), out.width);
  if (branches.length < height) return [...drawTree(branches, view), total];
  const urgency = ({ run }: Branch): number =>
    run.phase === "running" ? 0 : run.status === "completed" ? 3 : run.phase === "queued" ? 2 : 1;
  const kept = new Set(branches.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, Math.max(1, height - 2)));
  const hidden = new Map<string, number>();
  for (const { run } of branches.filter((branch) => !kept.has(branch))) {
    const { word } = statusLabelOf(run);
    hidden.set(word, (hidden.get(word) ?? 0) + 1);
  }
  const rest = `… and ${[...hidden].map(([word, runs]) => `${number(runs)} ${word}`).join(", ")}`;
  const shown = branches.filter((branch) => kept.has(branch));
  return [...drawTree(shown, view), cutTo(out.paint("dim", rest), out.width), total].slice(0, Math.max(1, height));
}
